# Song's model: learnable Gabor filters, dilated residual convolutions with Gaussian shortcuts, and attention.
nodes:
  audio:    {type: file, sample_rate: 44100}
  frontend: {type: gabor, bands: 64, hop: 320 samples}
  norm:     {type: batch_norm}
  bands:    {type: band_gate}
  stem:     {type: resnet, blocks: 6, dilations: [1, 1, 2, 2, 4, 4], shortcut: gaussian}
  encoder:  {type: transformer, blocks: 2, width: 128, heads: 4, feed_forward: 0}
  scores:   {type: classifier, pool: 1 frame, activation: softmax}
  events:   {type: events, on: 0.6, smoothing: 1s, min_duration: 200ms}
  out:      {type: event_table}
train:
  batch: 16
  lr: 1e-2
  warmup: 0.3
  weight_decay: 0
  node_lr: {frontend: 1e-3}
  validation: auto
  loss: focal
  augment:
    speed: {}
    shift: {most: 0.25}
