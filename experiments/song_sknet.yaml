# The same, with the changes that make `sknet`.
extends: song_resnet.yaml
nodes:
  stem: {type: sknet}
