# Wang's model: a selector picks how many of the last frames are encoded for each decision.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms, magnitude: true, floor: 2e-4}
  change:   {type: change}
  context:  {type: adaptive_context, input: [frontend, change], lengths: [250ms, 500ms, 1s, 2s], hop: 100ms}
  norm:     {type: batch_norm, input: frontend}
  masking:  {type: masking, bands: 0.2, frames: 0.1, ripple: 0.3}
  encoder:
    type: transformer
    input: {frames: masking, context: context}
    mode: window
    hop: 100ms
    width: 192
    feed_forward: 672
  scores:   {type: classifier, pool: 1 frame, activation: softmax}
  events:   {type: events, on: 0.6, min_duration: 200ms}
  out:      {type: event_table}
train:
  effort: 3.5
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.2
  validation: auto
  silence: 0.08
  augment:
    speed: {}
    mix:   {chance: 0.5}
    gain:  {}
    noise: {low: 0, high: 25}
  stages:
    short:    {share: 30, objective: {type: prefix_pairs, context: longest, up_to: 500ms, step: 0ms}}
    fixed:    {share: 3, lr: 1e-3, objective: {type: prefix_pairs, context: longest, step: 0ms}}
    adaptive: {share: 2, lr: 5e-4, node_lr: {context: 3e-3}, objective: {type: prefix_pairs, change: change}}
