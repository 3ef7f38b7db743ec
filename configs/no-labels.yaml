# From a model or a source of other faces to new ones, with no labels.
augment:
  rotation: 35.0
  scale: 0.45
  stretch: 0.2
  shift: 0.15

teacher:
  step_limits: [400, 1000]
  learning_rate: 0.01

sift:
  min_keep: 0.1

student:
  rounds: 5
  epochs: 6
  step_limits: [200, 1000]
  learning_rate: 0.005
