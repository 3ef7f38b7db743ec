network: { input_size: 48, widths: [16, 32] }
crop: { boxes: points }
optimiser: { batch_size: 8 }
teacher: { steps: 20 }
student: { steps: 20 }
sift: { min_peak: 0, max_distance: null }
runtime: { log_every: 5, checkpoint_every: 10 }
