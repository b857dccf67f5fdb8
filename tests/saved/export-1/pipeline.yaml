format: 1
nodes:
  audio:
    type: file
    sample_rate: 16000
    channel: mix
    path: []
  frontend: {type: log_mel, input: audio, window: 8ms, hop: 8ms, n_fft: null, taper: hann, magnitude: false, 
      bands: 8, f_min: 0.0, f_max: null, scale: slaney, floor: 1e-06}
  stem:
    type: conv_stem
    input: frontend
    channels: [4]
    time_strides: [2]
    band_strides: [2, 2, 2]
    pooling: skip
    residuals: []
    contrast: null
  scores:
    type: classifier
    input: stem
    labels: [high, low]
    pool: 80ms
    pooling: mean
    activation: sigmoid
  events:
    type: events
    input: scores
    on: 0.6
    off: null
    off_share: 0.6666666666666666
    smoothing: 32ms
    min_duration: 80ms
    min_gap: 120ms
    lead: 100ms
    labels: []
  out: {type: event_table, input: events, onsets: false}
train:
  steps: 120
  effort: 1.0
  batch: 8
  crop: 1s
  balance: true
  average: 0.2
  validation: 0.0
  thresholds: true
  background: null
  background_share: 0.0
  precision: auto
  capture: false
  seed: 0
  optimizer: adamw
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
  fold: 1
  recordings: 16
  steps: 120
  curve:
  - {step: 12, loss: 0.9633}
  - {step: 24, loss: 0.512}
  - {step: 36, loss: 0.3952}
  - {step: 48, loss: 0.3712}
  - {step: 60, loss: 0.3525}
  - {step: 72, loss: 0.3499}
  - {step: 84, loss: 0.3583}
  - {step: 96, loss: 0.4272}
  - {step: 108, loss: 0.3486}
  - {step: 120, loss: 0.3356}
