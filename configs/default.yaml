# Sized for two CPU cores. docs/configs.md explains each key.
base: null
seed: 0
terms: ""

network:
  input_size: 128
  stacks: 1
  widths: [64, 64, 96, 128]
  layers: light

crop:
  boxes: auto
  margin: 1.25

heatmap:
  sigma: 1.0
  radius: 3
  subpixel: true

loss:
  alpha: 2.1
  omega: 14.0
  epsilon: 1.0
  theta: 0.5
  foreground_weight: 10.0

augment:
  mirror: true
  rotation: 25.0
  scale: 0.15
  stretch: 0.05
  shift: 0.06
  colour: 0.3
  occlusion: 0.5

optimiser:
  name: muon
  batch_size: 16
  weight_decay: 0.05
  averaging: 0.05

teacher:
  epochs: 60
  step_limits: [1500, 5000]
  steps: null
  learning_rate: 0.015
  warmup: 0.03
  drops: null

sift:
  by: both
  keep: 0.9
  min_confidence: null
  max_distance: 1.0
  min_peak: 0.6
  average_views: true

student:
  epochs: 20
  step_limits: [2000, 10000]
  steps: null
  learning_rate: 0.01
  warmup: 0.03
  drops: null
  labelled_share: 0.5
  labels_last: 0.3

validation:
  share: 0.1
  min_faces: 5
  max_faces: 250

runtime:
  precision: auto
  log_every: 50
  checkpoint_every: 500
