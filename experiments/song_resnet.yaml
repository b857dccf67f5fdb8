# The same, with the changes that make `resnet`.
extends: song.yaml
nodes:
  bands:   null
  stem:    {dilations: [], shortcut: identity}
  encoder: null
