# A causal convolutional and recurrent baseline, of the size of Wang's.
extends: classify
nodes:
  stem:    {channels: [32, 64, 128, 256], band_strides: [2, 2, 2, 2]}
  encoder: {type: gru, width: 360}
