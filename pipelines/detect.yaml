# The default event detector. This file trained the model in detect/; docs/detect.md has the command.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms}
  masking:  {type: masking}
  stem:     {type: conv_stem}
  encoder:  {type: transformer, blocks: 2, context: 2s}
  scores:   {type: classifier, pool: 200ms}
  events:   {type: events, on: 0.65, min_duration: 240ms, min_gap: 400ms}
  out:      {type: event_table}
train:
  effort: 1.875
  lr: 2e-3
  validation: auto
  objective: {type: frames, contrast: 1}
  augment:
    speed: {}
    shift: {chance: 0.3}
    mix:   {chance: 0.5, soft: false, least: 0.25}
    gain:  {low: -20, high: 6}
    noise: {alone: 0.16}
