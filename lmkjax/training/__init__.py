"""Steps, the one loop that runs them, and its checkpoints."""
