finder:
  network:
    input_size: 320
    widths: [32, 64, 96, 96, 96]
    layers: light
  batch_size: 8
  steps: 8000
  learning_rate: 0.008
  augment:
    scale: 1.0
    shift: 0.25

runtime:
  log_every: 250
  checkpoint_every: 1000
