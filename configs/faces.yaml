# The bundled model: an ImageNet teacher, and a small student that learns through it.
terms: Trained on 300W and CelebA, so for non-commercial research only.

network:
  layers: resnet18

crop:
  boxes: points

augment:
  stretch: 0.1
  bend: 0.015

optimiser:
  weight_decay: 0.1

teacher:
  steps: 4500
  learning_rate: 0.015

student:
  network:
    input_size: 128
    stacks: 1
    widths: [64, 128, 128, 160]
    layers: light
  rounds: 1
  denoise: false
  steps: 12000
  learning_rate: 0.008
  labelled_share: 0.5
  labels_last: 0.15

validation:
  max_faces: 150
