# A causal convolutional baseline, of the size of Wang's.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms}
  masking:  {type: masking}
  stem:     {type: conv_stem, channels: [32, 64, 128, 256, 512], time_strides: [1, 2, 2, 2], band_strides: [2, 2, 2, 2, 2]}
  scores:   {type: classifier, pool: 1 frame, activation: softmax}
  events:   {type: events, on: 0.6, smoothing: 1s, min_duration: 200ms}
  out:      {type: event_table}
train:
  lr: 2e-3
  validation: auto
  augment:
    speed: {}
    mix:   {chance: 0.8}
    gain:  {}
