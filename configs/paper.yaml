# Both papers' settings. They need an accelerator. The docs mark what the papers leave open.
seed: 0
terms: ""
points: null
suggestions: 20

network:
  input_size: 256
  stacks: 4
  widths: [256, 256, 256, 256, 256]
  layers: paper

crop:
  boxes: points
  margin: 1.25

heatmap:
  sigma: 1.75
  radius: 3
  subpixel: false

loss:
  alpha: 2.1
  omega: 14.0
  epsilon: 1.0
  theta: 0.5
  foreground_weight: 10.0

augment:
  mirror: true
  rotation: 30.0
  tumble: 0.0
  scale: 0.15
  stretch: 0.0
  shift: 0.06
  bend: 0.0
  colour: 0.3
  occlusion: 0.5

optimiser:
  name: rmsprop
  batch_size: 16
  weight_decay: 0.0
  averaging: 0.0

teacher:
  epochs: 220
  step_limits: null
  steps: null
  learning_rate: 0.0001
  warmup: 0.0
  drops: [80, 160]
  source_share: 0.25
  reconstruction_rate: 0.0

sift:
  by: both
  keep: 0.5232
  min_confidence: null
  max_distance: null
  min_keep: 0.0
  min_peak: 0.0
  average_views: false

student:
  network: null
  rounds: 1
  ramp: false
  denoise: false
  epochs: 80
  step_limits: null
  steps: null
  learning_rate: 0.0001
  warmup: 0.0
  drops: [30, 50]
  labelled_share: null
  labels_last: 0.0

finder: null

twostep:
  network:
    input_size: 32
    widths: [300, 250, 200, 150, 100]
    code: 500
  batch_size: 128
  epochs: 500
  step_limits: null
  steps: null
  learning_rate: 0.0003
  warmup: 0.0
  drops: []
  scan: 10
  noise: 0.5
  source_augment:
    mirror: false
    rotation: 30.0
    tumble: 0.0
    scale: 0.0
    stretch: 0.0
    shift: 0.0
    colour: 0.0
    occlusion: 0.0
  target_augment:
    mirror: false
    rotation: 30.0
    tumble: 0.0
    scale: 0.0
    stretch: 0.0
    shift: 0.1
    colour: 0.0
    occlusion: 0.0

validation:
  share: 0.1
  min_faces: 5
  max_faces: 250

runtime:
  precision: auto
  log_every: 50
  checkpoint_every: 1000
