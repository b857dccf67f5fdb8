extends: classify
nodes:
  frontend: {type: scattering, j: 8}
