# A larger default, for a GPU.
network:
  input_size: 256
  stacks: 2
  widths: [128, 128, 192, 256, 256]

heatmap:
  sigma: 1.5
  radius: 4

optimiser:
  batch_size: 32

teacher:
  step_limits: [1000, 10000]

student:
  step_limits: [1000, 10000]
