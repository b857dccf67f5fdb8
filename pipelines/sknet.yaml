# A baseline for `gabor_attention`: selective kernels, and no attention.
extends: resnet
nodes:
  stem: {type: sknet}
