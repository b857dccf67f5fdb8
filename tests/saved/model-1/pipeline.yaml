format: 1
nodes:
  audio:
    type: file
    sample_rate: 16000
    channel: mix
    path: []
  frontend: {type: gabor, input: audio, bands: 8, hop: 20ms, f_min: 60.0, f_max: null, spacing: mel, pooling: 
      5ms, stretch: 1.25, learnable: true, compression: pcen}
  stem:
    type: conv_stem
    input: frontend
    channels: [4]
    time_strides: [2]
    band_strides: [2, 2, 2]
  encoder: {type: transformer, input: stem, blocks: 1, width: 8, heads: 2, feed_forward: null, context: 200ms, 
      mode: cached, hop: 100ms, positions: relative, dropout: 0.0}
  scores:
    type: classifier
    input: encoder
    labels: [high, low]
    pool: 80ms
    pooling: mean
    activation: sigmoid
  events:
    type: events
    input: scores
    on: 0.6
    off: null
    smoothing: 0ms
    min_duration: 80ms
    min_gap: 120ms
    labels: []
  out: {type: event_table, input: events, onsets: false}
train:
  steps: 60
  batch: 8
  crop: 1s
  balance: true
  average: 0.2
  validation: 0.0
  thresholds: true
  background: null
  seed: 0
  lr: 0.03
  node_lr: {}
  schedule: cosine
  warmup: 0.1
  weight_decay: 0.05
  freeze: []
  share: 1.0
  augment: {}
trained:
  dataset: beeps
  fold: none
  recordings: 20
  steps: 60
  curve:
  - {step: 6, loss: 0.9784}
  - {step: 12, loss: 0.6626}
  - {step: 18, loss: 0.3439}
  - {step: 24, loss: 0.267}
  - {step: 30, loss: 0.1416}
  - {step: 36, loss: 0.076}
  - {step: 42, loss: 0.0407}
  - {step: 48, loss: 0.0437}
  - {step: 54, loss: 0.035}
  - {step: 60, loss: 0.0328}
