# A causal convolutional and recurrent baseline, of the size of Wang's.
extends: cnn
nodes:
  stem:    {channels: [32, 64, 128, 256], time_strides: [1, 2, 2], band_strides: [2, 2, 2, 2]}
  encoder: {type: gru, after: stem, width: 360}
