# A baseline for `gabor_attention`: plain residual convolutions, and no attention.
extends: gabor_attention
nodes:
  bands:   null
  stem:    {dilations: [], shortcut: identity}
  encoder: null
