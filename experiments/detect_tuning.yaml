# What `detect` ships with beside its weights: how scores become events, and the recipe of `train detect`.
nodes:
  masking: {bands: 0, frames: 0, ripple: 0.2}
  events:  {off_share: 0.5, min_duration: 160ms, min_gap: 320ms, lead: 1s}
train:
  effort: 0.4
  brief: true
  batch: 16
  shortcut: stem
  freeze_loaded: [stem.opening, stem.block1, stem.block2]
  optimizer: muon
  lr: 1.5e-3
  tune_lr: 1.5e-3
  node_lr: {scores: 1e-2}
  weight_decay: 0
  background_share: 0.4
  validation: auto
  on: 0.8
  marked_on: 0.5
  short_boost: 8
  objective: {type: frames, contrast: 1}
  augment:
    speed: {low: 0.9, high: 1.1}
    shift: {most: 0.7, chance: 0.25}
    mix:   {chance: 0.3, soft: false, least: 0.25}
    gain:  {low: -20, high: 6}
    noise: {alone: 0.1}
