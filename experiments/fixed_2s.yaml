# Wang's encoder, always with the longest context. Having one length, it takes the stage `short` at that length too.
extends: adaptive_transformer
nodes:
  context: {type: fixed_context}
train:
  stages:
    adaptive: {node_lr: null}
