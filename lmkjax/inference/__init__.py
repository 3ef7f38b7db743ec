"""Trained models: their file, and getting points from them."""
