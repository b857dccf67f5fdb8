extends: classify
nodes:
  frontend: {type: mel_over_noise}
