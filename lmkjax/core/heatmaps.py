"""Points to heatmaps and back. Coordinates here are in cells of the heatmap."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from lmkjax.config import HeatmapConfig
from lmkjax.core.geometry import pixel_grid, present
from lmkjax.core.schemes import Scheme

BOUNDARY_SIGMA = 1.0
FIT_RADIUS = 2
"""Cells round the best one that sub-pixel decoding reads."""


def gaussian(offset: Float[Array, "*shape"], sigma: float) -> Float[Array, "*shape"]:
    """Returns `exp(-offset² / 2σ²)`, a Gaussian of peak 1."""
    return jnp.exp(-0.5 * jnp.square(offset / sigma))


def encode_points(
    points: Float[Array, "points 2"], size: int, *, sigma: float, radius: int
) -> Float[Array, "size size points"]:
    """Draws a Gaussian of peak 1 on each point, out to `radius` cells from its nearest cell.

    A missing point gives an empty map.
    """
    cells = jnp.arange(size, dtype=points.dtype)[:, None, None]
    centres = jnp.nan_to_num(points, nan=-2.0 * radius)[None]
    near = jnp.abs(cells - jnp.round(centres)) <= radius
    profiles = jnp.where(near, gaussian(cells - centres, sigma), 0.0)
    return profiles[:, None, :, 1] * profiles[None, :, :, 0]


def encode_boundary(segments: Float[Array, "segments 2 2"], size: int) -> Float[Array, "size size"]:
    """Draws a Gaussian of each cell's distance to the nearest line segment."""
    start, along = segments[:, 0, :, None], (segments[:, 1] - segments[:, 0])[..., None]
    offset = pixel_grid(size).reshape(-1, 2).T[None] - start
    (x, y), (dx, dy) = offset.swapaxes(0, 1), along.swapaxes(0, 1)
    share = jnp.clip((x * dx + y * dy) / jnp.maximum(dx**2 + dy**2, 1e-12), 0.0, 1.0)
    squared = jnp.min((x - share * dx) ** 2 + (y - share * dy) ** 2, axis=0, initial=jnp.inf)
    return jnp.exp(-0.5 * squared / BOUNDARY_SIGMA**2).reshape(size, size)


def encode(
    points: Float[Array, "points 2"], scheme: Scheme, size: int, config: HeatmapConfig
) -> tuple[Float[Array, "size size points+1"], Bool[Array, " points+1"]]:
    """Returns the K + 1 training targets, the boundary last, and which of them are known.

    The boundary is known where the scheme has lines and none of their points is missing.
    """
    known = present(points)
    centres = points if config.subpixel else jnp.round(points)
    maps = encode_points(centres, size, sigma=config.sigma, radius=config.radius)
    boundary = encode_boundary(jnp.nan_to_num(points)[scheme.segments], size)
    boundary_known = known[scheme.segments].all() & bool(scheme.lines)
    return jnp.dstack([maps, boundary]), jnp.append(known, boundary_known)


def decode_best_cell(maps: Float[Array, "height width points"]) -> Int[Array, "points 2"]:
    """Returns the `(x, y)` of each map's highest cell."""
    # The best row and then its best column: a plain maximum is much cheaper than an argmax.
    y = maps.max(axis=1).argmax(axis=0)
    x = maps[y, :, jnp.arange(maps.shape[-1])].argmax(axis=1)
    return jnp.stack([x, y], axis=-1)


def peak_patches(
    maps: Float[Array, "height width points"], cells: Int[Array, "points 2"], radius: int
) -> tuple[Float[Array, "points side side"], Bool[Array, "points side side"]]:
    """Returns the square patch centred on each map's cell, and which of it lies on the map.

    A patch at the border stays centred, and holds zeros beyond the border.
    """
    height, width, count = maps.shape
    offsets = jnp.arange(-radius, radius + 1)
    x = cells[:, 0, None, None] + offsets[None, None, :]
    y = cells[:, 1, None, None] + offsets[None, :, None]
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    values = maps.at[y, x, jnp.arange(count)[:, None, None]].get(mode="clip")
    return jnp.where(inside, values, 0.0), inside


def decode_subpixel(maps: Float[Array, "height width points"]) -> Float[Array, "points 2"]:
    """Returns the centre of the Gaussian that best fits each map round its best cell.

    Along each axis, a parabola is fitted to the logarithm of the peak's profile, by least squares
    weighted by the profile. That is exact for a Gaussian of any width, also where the border cuts
    it off, which would pull a centroid inwards.
    """
    cells = decode_best_cell(maps)
    patches, _ = peak_patches(maps, cells, FIT_RADIUS)
    peaks = jnp.maximum(patches[:, FIT_RADIUS, FIT_RADIUS, None, None], 1e-6)
    # Squaring leaves a Gaussian a Gaussian, and mutes the background.
    mass = jnp.square(jnp.maximum(patches, 0.0) / peaks)
    profiles = jnp.stack([mass.sum(axis=1), mass.sum(axis=2)], axis=1)
    return cells + jax.vmap(jax.vmap(_gaussian_centre))(profiles)


def _gaussian_centre(profile: Float[Array, " side"]) -> Float[Array, ""]:
    """Returns the offset of a Gaussian's centre from the middle of its samples, within a cell."""
    offsets = jnp.arange(len(profile), dtype=profile.dtype) - len(profile) // 2
    weights = profile / (profile.sum() + 1e-12)

    def mean(values: Array) -> Array:
        return (weights * values).sum()

    # Regress the logarithm on a line and a parabola that are orthogonal under the weights.
    line = offsets - mean(offsets)
    spread = mean(line**2) + 1e-12
    skew = mean(line**3) / spread
    parabola = line**2 - skew * line - spread
    logarithm = jnp.log(profile + 1e-12)
    slope = mean(line * logarithm) / spread
    curvature = mean(parabola * logarithm) / (mean(parabola**2) + 1e-12)
    # A profile that does not curve down has no centre to find, and gives its centroid.
    peaked = curvature < -1e-2
    step = skew / 2 - slope / (2 * jnp.where(peaked, curvature, -1.0))
    return jnp.clip(mean(offsets) + jnp.where(peaked, step, 0.0), -1.0, 1.0)


def decode(
    maps: Float[Array, "height width points"], config: HeatmapConfig
) -> Float[Array, "points 2"]:
    """Reads the points off their maps, in the way that matches how `encode` drew them."""
    if config.subpixel:
        return decode_subpixel(maps)
    return decode_best_cell(maps).astype(maps.dtype)
