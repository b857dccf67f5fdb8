# A keyword spotter that listens only while `detect` hears speech. docs/cascades.md has the recipe.
extends: classify
nodes:
  voice: {type: model, input: audio, from: detect}
  gate:  {type: gate, after: frontend, input: [frontend, voice], labels: [Speech], threshold: 0.2}
