# A small causal clip classifier: one label for each clip.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms}
  masking:  {type: masking}
  stem:     {type: conv_stem}
  encoder:  {type: transformer, blocks: 2, context: 2s}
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
