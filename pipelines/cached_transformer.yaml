# Wang's encoder at the paper's size, with cached keys and values and a fixed context.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms, magnitude: true}
  norm:     {type: batch_norm}
  encoder:  {type: transformer, blocks: 2, width: 192, heads: 4, feed_forward: 672, context: 2s}
  scores:   {type: classifier, pool: 2s, activation: softmax}
  events:   {type: events, on: 0.6, min_duration: 100ms}
  out:      {type: event_table}
train:
  effort: 0.5
  lr: 1e-3
  augment:
    speed: {}
    mix:   {chance: 0.8}
    gain:  {}
