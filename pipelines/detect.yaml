# The default event detector. docs/detect.md has the commands that trained the model in detect/ from this file.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms}
  masking:  {type: masking, bands: 0.2, frames: 0.1, ripple: 0.3}
  stem:
    type: conv_stem
    contrast: 320ms
    channels: [24, 48, 96, 128]
    residuals: [0, 0, 1, 1]
    time_strides: [2, 2]
    band_strides: [2, 2, 2, 2]
    pooling: max
  encoder:  {type: transformer, blocks: 2, feed_forward: 320, context: 2s}
  scores:   {type: classifier, pool: 120ms}
  events:   {type: events, on: 0.85, off_share: 0.35, min_duration: 120ms, min_gap: 400ms, lead: 2s}
  out:      {type: event_table}
train:
  effort: 0.6
  optimizer: muon
  lr: 5e-3
  weight_decay: 0.2
  background_share: 0.4
  validation: auto
  objective: {type: frames, contrast: 1}
  augment:
    speed: {}
    shift: {most: 0.7, chance: 0.5}
    mix:   {chance: 0.5, soft: false, least: 0.25}
    gain:  {low: -20, high: 6}
    noise: {alone: 0.1}
