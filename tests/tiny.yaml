network: { input_size: 48, widths: [16, 32], layers: light }
crop: { boxes: points }
optimiser: { batch_size: 8 }
teacher: { steps: 20 }
student: { rounds: 1, steps: 20 }
sift: { min_peak: 0, max_distance: null }
runtime: { precision: float32, log_every: 5, checkpoint_every: 10 }
finder: null
