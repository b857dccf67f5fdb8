# Wang's second stage alone, for a model of `classify` that has had the first.
extends: classify_adaptive
train:
  steps: 400
  freeze: [stem]
  lr: 5e-4
  node_lr: {context: 3e-3}
