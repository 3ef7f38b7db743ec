"""Flax modules. None does I/O."""
