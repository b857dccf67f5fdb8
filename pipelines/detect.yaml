# The default event detector. docs/detect.md has the commands that distilled the model in detect/ from this file.
nodes:
  audio: {type: file, sample_rate: 16000}
  frontend:  # YAMNet's
    type: log_mel
    centred: false
    magnitude: true
    scale: htk
    triangles: kaldi
    f_min: 125
    f_max: 7500
    floor: 0.001
  masking: {type: masking, bands: 0, frames: 0, ripple: 0}
  stem:
    type: separable_stem
    opening: 32
    silence: -6.9078
    channels: [48, 96, 96, 192, 208, 416]
    time_strides: [1, 2, 1, 2, 1, 2]
    band_strides: [1, 2, 1, 2, 1, 2]
  encoder:
    type: separable_stem
    opening: 0
    channels: [416, 416, 416, 416, 416, 768, 1024]
    time_strides: []
    band_strides: [1, 1, 1, 1, 1, 2]
    ranks: [144, 144, 144, 144, 144, 160, 208]
    average: true
  scores: {type: classifier, pool: 160ms}
  events: {type: events}
  out:    {type: event_table}
train:
  steps: 14000
  batch: 10
  crop: 3200ms
  optimizer: muon
  tune_lr: 1.2e-3
  schedule: linear
  warmup: 0.02
  weight_decay: 0
  average: 0.05
  validation: 0.02
  distill:
    window: 960ms
    temperature: 1.5
    embedding: 15
    labelled: 0.3
    truth: 8
    absent: [Baby cry, Chainsaw, Clock tick, Dog bark, Fire crackling, Helicopter, Person sneeze, Rain, Rooster, Sea waves]
  augment:
    speed:    {low: 0.7, high: 1.4, chance: 0.6}
    shift:    {most: 0.8, chance: 0.4}
    mix:      {chance: 0.35, soft: false, least: 0.15}
    equalise: {chance: 0.5}
    gain:     {low: -10, high: 3}
    noise:    {chance: 0.5, low: 8, high: 40, alone: 0.04}
  degrade:
    reverb:   {chance: 0.35}
    low_pass: {chance: 0.3, low: 3000, high: 5000, bottom: 350}
    codec:    {chance: 0.15}
    gain:     {low: -50, high: 0, chance: 0.45}
