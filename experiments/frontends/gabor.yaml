extends: classify
nodes:
  frontend: {type: gabor}
