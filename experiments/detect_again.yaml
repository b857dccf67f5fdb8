# The second run of `detect`, which adds near misses. Its sounds stay nearer to their own speed.
extends: ../pipelines/detect.yaml
train:
  steps: 4000
  tune_lr: 6e-4
  seed: 1
  distill: {labelled: 0.2}
  augment:
    speed: {low: 0.85, high: 1.18}
