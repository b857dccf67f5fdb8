# Log-mel frames, as training data.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 25ms, hop: 10ms}
  out:      {type: frame_table}
