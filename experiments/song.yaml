# Song's model at 16 kHz, on a short budget, with noise in training as well as in the test.
# Muon takes the place of its Adam, which learns too little in so few steps.
extends: gabor_attention
nodes:
  audio:    {sample_rate: 16000}
  frontend: {hop: 10ms, f_min: 60, f_max: 7800}
train:
  steps: 400
  optimizer: muon
  lr: 5e-3
  crop: 1s
  validation: 0
  augment:
    noise: {low: 0, high: 30}
