# From a model or a source of other faces to new ones, with no labels.
augment:
  rotation: 35.0
  scale: 0.45
  stretch: 0.2
  shift: 0.15
  bend: 0.0

optimiser:
  weight_decay: 0.05

teacher:
  epochs: 60
  step_limits: [400, 1000]
  learning_rate: 0.01

sift:
  keep: 0.9
  min_keep: 0.1

student:
  rounds: 5
  ramp: true
  denoise: false
  epochs: 6
  step_limits: [200, 1000]
  learning_rate: 0.005
