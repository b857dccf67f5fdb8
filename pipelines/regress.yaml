# Learns a number for each recording, from the table's column that `scores.column` or --label-column names.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms}
  stem:     {type: conv_stem, channels: [16, 32, 64], time_strides: [2, 2], band_strides: [2, 2, 2]}
  encoder:  {type: transformer, blocks: 1, width: 96, feed_forward: 192, context: 2s}
  scores:   {type: regressor, pool: 500ms}
  out:      {type: frame_table}
train:
  effort: 0.5
  optimizer: muon
  lr: 3e-3
  validation: auto
