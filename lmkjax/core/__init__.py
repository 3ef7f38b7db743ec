"""Pure array functions. All work under `jit`, `vmap` and `grad`, and none does I/O.

Points are `(x, y)` with the centre of the top-left pixel at `(0, 0)`. A missing point is NaN.
"""
