# A short second run for `detect`, with more lone noise, some of which sets in suddenly.
extends: detect
train:
  steps: 500
  lr: 1e-3
  seed: 1
  augment:
    noise: {alone: 0.22}
    onset: {type: shift, chance: 0.3}
    floor: {type: noise, low: 20, high: 60}
