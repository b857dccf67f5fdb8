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
      dropout: 0.0}
  scores:
    type: classifier
    input: encoder
    labels: [Baby cry, Chainsaw, Clock tick, Dog bark, Fire crackling, Helicopter, Person sneeze, Rain, 
        Rooster, Sea waves]
    pool: 200ms
    pooling: mean
    activation: sigmoid
  events:
    type: events
    input: scores
    on: 0.6
    off: null
    smoothing: 0ms
    min_duration: 120ms
    min_gap: 400ms
    labels: []
  out: {type: event_table, input: events}
train:
  steps: 3000
  batch: 32
  crop: 2s
  balance: true
  average: 0.2
  validation: 0.0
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
  dataset: esc10
  fold: 5
  recordings: 320
  steps: 3000
  curve:
  - {step: 300, loss: 3.9263}
  - {step: 600, loss: 2.9789}
  - {step: 900, loss: 2.6547}
  - {step: 1200, loss: 2.4734}
  - {step: 1500, loss: 2.2427}
  - {step: 1800, loss: 2.1706}
  - {step: 2100, loss: 2.0369}
  - {step: 2400, loss: 1.9539}
  - {step: 2700, loss: 1.8918}
  - {step: 3000, loss: 1.8443}
