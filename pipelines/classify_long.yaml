# `classify` with a longer recipe, which adds noise, quiet levels and shifts.
extends: classify
train:
  effort: 1.5
  validation: 0
  augment:
    mix:   {chance: 0.3}
    gain:  {low: -30}
    shift: {most: 0.15}
    noise: {low: 0, high: 30}
