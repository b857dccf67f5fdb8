# A noise log: the A-weighted level of every second, and an event while it is loud.
# The levels are relative to full scale until `calibration` is set, as docs/signal.md shows.
nodes:
  audio:  {type: file, sample_rate: 48000}
  level:  {type: level, weighting: A, window: 1s, calibration: 0}
  events: {type: events, on: -30, min_gap: 2s}
  out:    {type: event_table}
