# Its 64 bands reach from 55 Hz to 7 kHz.
extends: classify
nodes:
  frontend: {type: cqt, bands_per_octave: 9, f_min: 55}
