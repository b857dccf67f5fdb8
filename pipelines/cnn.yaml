# A causal convolutional baseline, of the size of Wang's.
extends: classify
nodes:
  stem:    {channels: [32, 64, 128, 256, 512], time_strides: [1, 2, 2, 2], band_strides: [2, 2, 2, 2, 2]}
  encoder: null
