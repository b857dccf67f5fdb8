format: 1
nodes:
  audio:
    type: file
    sample_rate: 16000
    channel: mix
    path: []
  frontend: {type: log_mel, input: audio, window: 25ms, hop: 10ms, n_fft: null, taper: hann, magnitude: false, 
      bands: 64, f_min: 0.0, f_max: null, scale: slaney, floor: 1e-06}
  masking: {type: masking, input: frontend, bands: 0.15, frames: 0.0, ripple: 0.2}
  stem:
    type: conv_stem
    input: masking
    channels: [16, 32, 64, 64]
    time_strides: [1, 2, 2]
    band_strides: [2, 2, 2]
  encoder: {type: transformer, input: stem, blocks: 2, width: 160, heads: 4, feed_forward: null, context: 2s, 
      mode: cached, hop: 100ms, positions: relative, dropout: 0.0}
  scores:
    type: classifier
    input: encoder
    labels: [Baby cry, Chainsaw, Clock tick, Dog bark, Fire crackling, Helicopter, Person sneeze, Rain, 
        Rooster, Sea waves, Speech]
    pool: 200ms
    pooling: mean
    activation: sigmoid
  events:
    type: events
    input: scores
    on: 0.65
    off: null
    smoothing: 0ms
    min_duration: 240ms
    min_gap: 400ms
    labels: []
  out: {type: event_table, input: events, onsets: false}
train:
  steps: null
  effort: 1.875
  batch: 32
  crop: 2s
  balance: true
  average: 0.2
  validation: auto
  thresholds: true
  background: null
  seed: 0
  lr: 0.002
  node_lr: {}
  schedule: cosine
  warmup: 0.1
  weight_decay: 0.05
  freeze: []
  share: 1.0
  objective: {type: frames, contrast: 1.0}
  augment:
    speed: {type: speed, low: 0.8, high: 1.25, chance: 1.0}
    shift: {type: shift, most: 0.5, chance: 0.3}
    mix: {type: mix, chance: 0.5, soft: false, least: 0.25}
    gain: {type: gain, low: -20.0, high: 6.0}
    noise: {type: noise, chance: 0.5, low: 10.0, high: 50.0, alone: 0.16}
trained:
  dataset: detect-data
  fold: 5
  recordings: 562
  steps: 5000
  curve:
  - {step: 500, loss: 3.8194}
  - {step: 1000, loss: 2.869}
  - {step: 1500, loss: 2.53}
  - {step: 2000, loss: 2.3182}
  - {step: 2500, loss: 2.1846}
  - {step: 3000, loss: 2.0606}
  - {step: 3500, loss: 1.8932}
  - {step: 4000, loss: 1.7533}
  - {step: 4500, loss: 1.7391}
  - {step: 5000, loss: 1.669}
