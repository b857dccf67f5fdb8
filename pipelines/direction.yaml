# The direction of a sound from four microphones, in degrees. It learns from a table with the column `azimuth`.
# `max_delay` suits microphones up to 17 cm apart. docs/channels.md has the recipe.
nodes:
  audio:   {type: file, sample_rate: 16000, channel: all, channels: 4}
  delays:  {type: gcc_phat, window: 32ms, hop: 20ms, max_delay: 0.5ms}
  encoder: {type: resnet, blocks: 1, width: 64}
  azimuth: {type: regressor, column: azimuth, period: 360, pool: 500ms, pooling: attention}
  out:     {type: frame_table}
train:
  steps: 400
  batch: 16
  crop: 500ms
  lr: 5e-3
  augment:
    noise: {}
