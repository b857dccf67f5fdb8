# The same, at about the mean cost of the adaptive model.
extends: fixed_2s.yaml
nodes:
  context: {length: 1s}
