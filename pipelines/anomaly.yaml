# Learns how a machine normally sounds, and reports when it sounds otherwise. docs/heads.md has the recipe.
nodes:
  audio:    {type: file, sample_rate: 16000}
  frontend: {type: log_mel, bands: 64, window: 64ms, hop: 20ms}
  scores:   {type: anomaly, window: 1s, hop: 100ms}
  events:   {type: events, on: 0.5, off: 0.45, min_duration: 300ms, min_gap: 1s}
  out:      {type: event_table}
