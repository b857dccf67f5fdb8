format: 1
nodes:
  audio:
    type: file
    sample_rate: 16000
    channel: mix
    path: []
  frontend: {type: log_mel, input: audio, window: 25ms, hop: 10ms, n_fft: null, taper: hann, magnitude: false, 
      bands: 64, f_min: 0.0, f_max: null, scale: slaney, floor: 1e-06}
  masking: {type: masking, input: frontend, bands: 0.2, frames: 0.1, ripple: 0.3}
  stem:
    type: conv_stem
    input: masking
    channels: [24, 48, 96, 128]
    time_strides: [2, 2]
    band_strides: [2, 2, 2, 2]
    pooling: max
    residuals: [0, 0, 1, 1]
    contrast: 320ms
  encoder: {type: transformer, input: stem, blocks: 2, width: 160, heads: 4, feed_forward: 320, context: 2s, 
      mode: cached, hop: 100ms, positions: relative, dropout: 0.0}
  scores:
    type: classifier
    input: encoder
    labels: [Baby cry, Chainsaw, Clock tick, Dog bark, Fire crackling, Helicopter, Person sneeze, Rain, 
        Rooster, Sea waves, Speech]
    pool: 120ms
    pooling: mean
    activation: sigmoid
  events:
    type: events
    input: scores
    on: 0.85
    off: null
    off_share: 0.35
    smoothing: 0ms
    min_duration: 120ms
    min_gap: 400ms
    lead: 2s
    labels: []
  out: {type: event_table, input: events, onsets: false}
train:
  steps: null
  effort: 0.6
  batch: 32
  crop: 2s
  balance: true
  average: 0.2
  validation: auto
  thresholds: true
  background: null
  background_share: 0.4
  precision: auto
  capture: false
  seed: 0
  optimizer: muon
  lr: 0.005
  node_lr: {}
  schedule: cosine
  warmup: 0.1
  weight_decay: 0.2
  freeze: []
  share: 1.0
  objective: {type: frames, contrast: 1.0}
  augment:
    speed: {type: speed, low: 0.8, high: 1.25, chance: 1.0}
    shift: {type: shift, most: 0.7, chance: 0.5}
    mix: {type: mix, chance: 0.5, soft: false, least: 0.25}
    gain: {type: gain, low: -20.0, high: 6.0}
    noise: {type: noise, chance: 0.5, low: 10.0, high: 50.0, alone: 0.1}
trained:
  dataset: detect-data
  fold: 5
  recordings: 5362
  steps: 3900
  curve:
  - {step: 390, loss: 2.7837}
  - {step: 780, loss: 1.9382}
  - {step: 1170, loss: 1.7481}
  - {step: 1560, loss: 1.6503}
  - {step: 1950, loss: 1.5494}
  - {step: 2340, loss: 1.4504}
  - {step: 2730, loss: 1.2971}
  - {step: 3120, loss: 1.2329}
  - {step: 3510, loss: 1.1411}
  - {step: 3900, loss: 1.0612}
