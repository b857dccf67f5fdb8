# Song's model: learnable Gabor filters, dilated residual convolutions with Gaussian shortcuts, and attention.
nodes:
  audio:    {type: file, sample_rate: 44100}
  frontend: {type: gabor, bands: 64, hop: 320 samples}
  masking:  {type: masking, bands: 0.2, frames: 0.1, ripple: 0.3}
  norm:     {type: batch_norm}
  bands:    {type: band_gate}
  stem:     {type: resnet, blocks: 6, dilations: [1, 1, 2, 2, 4, 4], shortcut: gaussian}
  encoder:  {type: transformer, blocks: 2, width: 128, heads: 4, feed_forward: 0}
  scores:   {type: classifier, pool: 1 frame, activation: softmax}
  events:   {type: events, on: 0.6, smoothing: 1s, min_duration: 200ms}
  out:      {type: event_table}
train:
  optimizer: muon
  lr: 5e-3
  weight_decay: 0.2
  node_lr: {frontend: 3e-4}
  validation: auto
  loss: focal
  augment:
    speed: {}
    mix:   {chance: 0.6}
    gain:  {}
    noise: {low: 0, high: 30}
