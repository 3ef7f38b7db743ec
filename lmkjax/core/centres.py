"""Faces to the finder's maps and back, after CenterNet (Zhou, Wang and Krähenbühl, 2019).

A face is `x, y, side` in the input's pixels. There are four maps: the logit of a heatmap that peaks
on each face's centre, and near it the way to that centre and the logarithm of the side.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from lmkjax.config import STRIDE
from lmkjax.core.geometry import pixel_grid, rescale
from lmkjax.core.heatmaps import gaussian

MAPS = 4
MIN_SIDE = 7.0
"""Smaller faces are learnt neither as faces nor as background."""
TYPICAL_SIDE = 32.0
EMPTY_LOGIT = -4.0
"""A network that answers zeros sees faces of the typical side, with this little belief."""
SIGMAS = (0.7, 4.0)
"""The least and the greatest width of a face's peak, in cells."""
BOX_WEIGHT = 0.5


def _sigma(side: Array) -> Array:
    return jnp.clip(side / (6 * STRIDE), *SIGMAS)


def centre_loss(
    maps: Float[Array, "cells cells 4"], faces: Float[Array, "faces 3"]
) -> Float[Array, ""]:
    """Returns the loss of one scene's maps, summed over cells. Faces of NaN add nothing.

    The heatmap has the quality focal loss (Li et al., 2020), `|p - y|² CE(p, y)`, with a Gaussian
    `y` on each face. The other maps have the absolute error, weighted by `y²`. A large face has
    many cells, so each of them counts for less.
    """
    grid = pixel_grid(len(maps))
    centres = rescale(jnp.nan_to_num(faces[:, :2], nan=-1e3), 1 / STRIDE)
    sides = jnp.maximum(jnp.nan_to_num(faces[:, 2]), 1.0)
    offsets = centres[None, None] - grid[:, :, None]
    peaks = gaussian(offsets / _sigma(sides)[None, None, :, None], 1.0).prod(axis=-1)
    nearest, target = peaks.argmax(axis=-1), peaks.max(axis=-1)
    side = sides[nearest]
    sigma = _sigma(side)
    weight = jnp.where(target > 0.02, (side >= MIN_SIDE) * SIGMAS[0] / sigma, 1.0)

    logits = maps[..., 0] + EMPTY_LOGIT
    focus = jnp.square(jax.nn.sigmoid(logits) - target)
    heat = focus * (jax.nn.softplus(logits) - logits * target)
    way = (centres[nearest] - grid) / sigma[..., None]
    box = 0.3 * jnp.abs(maps[..., 1:3] - way).sum(axis=-1)
    box += jnp.abs(maps[..., 3] - jnp.log(side / TYPICAL_SIDE))
    return jnp.sum(weight * (heat + BOX_WEIGHT * jnp.square(target) * box / sigma))


def decode_centres(
    maps: Float[Array, "cells cells 4"],
) -> tuple[Float[Array, "cells cells"], Float[Array, "cells cells 3"]]:
    """Returns each cell's score in 0..1, which is 0 unless it is a peak, and the face it sees."""
    heat = jax.nn.sigmoid(maps[..., 0] + EMPTY_LOGIT)
    highest = jax.lax.reduce_window(heat, -jnp.inf, jax.lax.max, (3, 3), (1, 1), "SAME")
    side = TYPICAL_SIDE * jnp.exp(jnp.clip(maps[..., 3:], -3.0, 4.0))
    centres = rescale(pixel_grid(len(maps)) + maps[..., 1:3] * _sigma(side), float(STRIDE))
    return jnp.where(heat == highest, heat, 0.0), jnp.concatenate([centres, side], axis=-1)
