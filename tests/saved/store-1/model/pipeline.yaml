format: 1
nodes:
  audio:
    type: file
    sample_rate: 16000
    channel: mix
    path: []
  frontend: {type: log_mel, input: audio, window: 25ms, hop: 20ms, n_fft: null, taper: hann, magnitude: false, 
      bands: 16, f_min: 0.0, f_max: null, scale: slaney, floor: 1e-06}
  stem:
    type: conv_stem
    input: frontend
    channels: [4]
    time_strides: [2]
    band_strides: [2, 2, 2]
  scores:
    type: classifier
    input: stem
    labels: []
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
  steps: 120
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
trained: {}
