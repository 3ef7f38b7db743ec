# Sized for two CPU cores. docs/configs.md explains each key.
seed: 0
terms: ""
points: null
suggestions: 20
max_input_size: 320

network:
  input_size: 128
  stacks: 1
  widths: [64, 64, 96, 128]
  layers: auto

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
  tumble: 0.0
  scale: 0.15
  stretch: 0.1
  shift: 0.06
  bend: 0.015
  colour: 0.3
  occlusion: 0.5

optimiser:
  name: muon
  batch_size: 16
  weight_decay: 0.1
  averaging: 0.05

teacher:
  epochs: 300
  step_limits: [500, 5000]
  steps: null
  learning_rate: 0.015
  warmup: 0.03
  drops: null
  source_share: 0.25
  reconstruction_rate: 0.0

sift:
  by: both
  keep: 0.95
  min_confidence: null
  max_distance: 1.0
  min_keep: 0.0
  min_peak: 0.6
  average_views: true

student:
  network: null
  rounds: 2
  ramp: false
  denoise: true
  epochs: 6
  step_limits: [300, 5000]
  steps: null
  learning_rate: 0.01
  warmup: 0.03
  drops: null
  labelled_share: auto
  labels_last: 0.0

finder:
  max_share: 0.45
  network:
    input_size: 160
    stacks: 1
    widths: [32, 64, 96, 128]
    layers: auto
  batch_size: 16
  epochs: 20
  step_limits: [400, 5000]
  steps: null
  learning_rate: 0.006
  warmup: 0.03
  drops: null
  augment:
    mirror: true
    rotation: 20.0
    tumble: 0.0
    scale: 0.8
    stretch: 0.1
    shift: 0.2
    bend: 0.0
    colour: 0.3
    occlusion: 0.0

twostep:
  network:
    input_size: 32
    widths: [16, 32, 32, 32, 16]
    code: 128
  batch_size: 32
  epochs: 500
  step_limits: [2000, 2000]
  steps: null
  learning_rate: 0.004
  warmup: 0.03
  drops: null
  scan: 50
  noise: 0.5
  source_augment:
    mirror: true
    rotation: 30.0
    tumble: 0.0
    scale: 0.3
    stretch: 0.1
    shift: 0.15
    colour: 0.3
    occlusion: 0.0
  target_augment:
    mirror: true
    rotation: 30.0
    tumble: 0.0
    scale: 0.2
    stretch: 0.1
    shift: 0.1
    colour: 0.3
    occlusion: 0.0

validation:
  share: 0.1
  min_faces: 6
  max_faces: 250

runtime:
  precision: auto
  log_every: 50
  checkpoint_every: 500
