# A small network and a short schedule, for `lmkjax demo`.
terms: Trained on faces that lmkjax drew, so no data's terms apply.

network:
  input_size: 64
  widths: [32, 64, 64]
  layers: light

crop:
  boxes: points

teacher:
  steps: 600

student:
  rounds: 1
  steps: 1200

runtime:
  checkpoint_every: 200
