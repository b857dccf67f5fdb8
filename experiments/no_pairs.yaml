# The adaptive model with one prefix for each crop: no pair, and so no consistency loss.
extends: adaptive_transformer
train:
  stages:
    adaptive: {objective: {step: 0ms}}
