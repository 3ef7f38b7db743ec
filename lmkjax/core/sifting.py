"""The two scores by which pseudo-labels are sifted (Chia and Ding, equations 2 to 4)."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from lmkjax.core.heatmaps import decode_best_cell, gaussian, peak_patches


@partial(jax.jit, static_argnames=("sigma", "radius"))
def chi_square_confidence(
    maps: Float[Array, "batch height width points"], *, sigma: float = 1.75, radius: int = 3
) -> Float[Array, " batch"]:
    """Returns how closely each face's maps resemble the training target: 0 at best, else below.

    `confidence = -1/K Σₖ Σᵢ (Eᵢ - Φᵢ)² / Eᵢ`, where `E` is the Gaussian template and `Φ` the patch
    round the best cell of map `k`. Cells of a patch that lie beyond the map are left out. Pass the
    point maps only, without the boundary.
    """
    profile = gaussian(jnp.arange(-radius, radius + 1, dtype=maps.dtype), sigma)
    template = jnp.outer(profile, profile)[None]

    def face(maps: Array) -> Array:
        patches, inside = peak_patches(maps, decode_best_cell(maps), radius)
        return -jnp.sum((template - patches) ** 2 / template, axis=(1, 2), where=inside).mean()

    return jax.vmap(face)(maps)


@jax.jit
def pair_distance(
    points: Float[Array, "batch points 2"],
    other: Float[Array, "batch points 2"],
    size: Float[Array, " batch"],
) -> Float[Array, " batch"]:
    """Returns how far two answers for each face disagree: `1/M Σᵢ ‖pᵢ - p̂ᵢ‖² / size`.

    A squared length over a length depends on scale, so give all three in the network's input
    pixels, with `other` mapped back from its view and its left and right swapped back.
    """

    def face(points: Array, other: Array, size: Array) -> Array:
        return jnp.square(points - other).sum(axis=-1).mean() / size

    return jax.vmap(face)(points, other, size)
