extends: classify
nodes:
  frontend: {type: sinc}
