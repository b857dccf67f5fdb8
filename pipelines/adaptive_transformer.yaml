# Wang's model: a selector picks how many of the last frames are encoded for each decision.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms, magnitude: true}
  change:   {type: change}
  context:  {type: adaptive_context, input: [frontend, change], lengths: [250ms, 500ms, 1s, 2s], hop: 100ms}
  norm:     {type: batch_norm, input: frontend}
  encoder:
    type: transformer
    input: {frames: norm, context: context}
    mode: window
    hop: 100ms
    width: 192
    feed_forward: 672
  scores:   {type: classifier, pool: 1 frame, activation: softmax}
  events:   {type: events, on: 0.6, min_duration: 200ms}
  out:      {type: event_table}
train:
  effort: 0.3
  batch: 16
  crop: 3s
  lr: 1e-3
  validation: auto
  augment:
    speed: {chance: 0.5}
    mix:   {chance: 0.3}
    gain:  {}
  stages:
    fixed:    {share: 2, objective: {type: prefix_pairs, context: longest, step: 0ms}}
    adaptive: {share: 1, lr: 5e-4, node_lr: {context: 3e-3}, objective: {type: prefix_pairs, change: change}}
