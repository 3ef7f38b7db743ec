# From a model or a source of other faces to new ones, with a few labels.
base: no-labels

augment:
  tumble: 0.25

teacher:
  step_limits: [1000, 1500]

student:
  step_limits: [300, 1000]
  labelled_share: 0.25
  labels_last: 0.0

validation:
  min_faces: 10
