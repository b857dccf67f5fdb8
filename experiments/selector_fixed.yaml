# The same, always with the context that the selector may keep on average.
extends: selector.yaml
nodes:
  context: {type: fixed_context, length: 1s}
train:
  node_lr: null
