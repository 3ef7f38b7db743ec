"""From the height of a point's heatmap to the chance that the point is right."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

TOLERANCE = 0.08
"""A point is right if its error is within this share of the face's size..."""
MAX_TOLERANCE = 0.035
"""...and this share of the crop's side."""
BEST_ERROR, GROWTH = 0.2, 2.5
"""The median error at a peak of 1, in sigmas of the target, and how fast it grows below that."""


def point_confidence(
    peaks: Float[Array, "batch points"], face_size: Float[Array, " batch"], sigma: float, side: int
) -> Float[Array, "batch points"]:
    """Returns each point's estimated chance of being within the tolerance.

    A network that is unsure where a point lies spreads its map, which lowers the peak. Errors are
    taken to be log-logistic round a median `m = 0.2 σ / peak^2.5`, as fitted on held-out faces, so
    the chance is `1 / (1 + (m / tolerance)²)`. All lengths are in the crop's pixels.

    >>> point_confidence(jnp.array([[1.0, 0.0]]), jnp.array([10.0]), 4.0, 128).round(3).tolist()
    [[0.5, 0.0]]
    """
    tolerance = jnp.minimum(TOLERANCE * face_size, MAX_TOLERANCE * side)[:, None]
    odds = jnp.square(tolerance * peaks**GROWTH / (BEST_ERROR * sigma))
    return odds / (1 + odds)
