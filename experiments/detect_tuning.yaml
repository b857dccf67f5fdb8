# What `detect` ships with beside its weights: how scores become events, and the recipe of `train detect`.
nodes:
  masking: {bands: 0.15, frames: 0.1, ripple: 0.2}
  events:  {off_share: 0.5, min_duration: 160ms, min_gap: 480ms, lead: 1s}
train: {}
