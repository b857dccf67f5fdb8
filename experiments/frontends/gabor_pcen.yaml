extends: gabor.yaml
nodes:
  frontend: {compression: pcen}
