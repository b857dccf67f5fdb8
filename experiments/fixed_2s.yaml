# Wang's encoder and curriculum, always with the longest context.
extends: adaptive_transformer
nodes:
  context: {type: fixed_context}
train:
  stages:
    adaptive: {node_lr: null}
