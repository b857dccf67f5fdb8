extends: classify
nodes:
  frontend: {type: mel}
  pcen:     {type: pcen, after: frontend}
