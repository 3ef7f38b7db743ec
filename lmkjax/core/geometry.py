"""Affine maps between pixel grids, applied to points and to images."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Shaped


def present(points: Float[ArrayLike, "*shape 2"]) -> Bool[Array, "*shape"]:
    """Returns which points are not missing."""
    return jnp.isfinite(points).all(axis=-1)


def rescale(points: Float[ArrayLike, "*shape 2"], factor: float) -> Float[Array, "*shape 2"]:
    """Moves points to a grid over the same area that has `factor` times as many pixels a side.

    >>> rescale(jnp.array([0.0, 1.0]), 4.0).tolist()
    [1.5, 5.5]
    """
    return (jnp.asarray(points) + 0.5) * factor - 0.5


def to_unit(points: Float[Array, "*shape 2"], size: int) -> Float[Array, "*shape 2"]:
    """Maps a square image's pixels so that its outer edges are at -1 and 1.

    >>> to_unit(jnp.array([-0.5, 15.5]), 32).tolist()
    [-1.0, 0.0]
    """
    return (points + 0.5) * (2 / size) - 1


def from_unit(points: Float[Array, "*shape 2"], size: int) -> Float[Array, "*shape 2"]:
    """The inverse of `to_unit`."""
    return (points + 1) * (size / 2) - 0.5


def view_matrix(
    source_size: int,
    size: int,
    *,
    angle: Float[ArrayLike, ""] = 0.0,
    zoom: Float[ArrayLike, ""] | Float[ArrayLike, " 2"] = 1.0,
    shift: Float[ArrayLike, ""] | Float[ArrayLike, " 2"] = 0.0,
    mirror: Bool[ArrayLike, ""] = False,
) -> Float[Array, "2 3"]:
    """Returns the map from a square view's pixels to those of the square image it looks at.

    Args:
        source_size: The image's side in pixels.
        size: The view's side in pixels. By default it is the middle of the image, unscaled.
        angle: The view's rotation about its centre, in radians.
        zoom: How much larger things look in the view: one factor, or one for x and one for y.
        shift: The offset of the view's centre from the image's, in the image's pixels.
        mirror: Whether the view swaps left and right.
    """
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    stretch = jnp.array([jnp.where(mirror, -1.0, 1.0), 1.0]) / zoom
    linear = jnp.array([[cos, -sin], [sin, cos]]) * stretch[None, :]
    offset = (source_size - 1) / 2 + shift - linear.sum(axis=1) * (size - 1) / 2
    return jnp.column_stack([linear, offset])


def transform(
    matrix: Float[Array, "2 3"], points: Float[Array, "*shape 2"]
) -> Float[Array, "*shape 2"]:
    """Applies an affine map to points."""
    # Written out, because accelerators round the operands of a matrix product.
    x, y = points[..., 0], points[..., 1]
    return jnp.stack([row[0] * x + row[1] * y + row[2] for row in matrix], axis=-1)


def invert(matrix: Float[Array, "2 3"]) -> Float[Array, "2 3"]:
    """Returns the inverse of an affine map."""
    (a, b, x), (c, d, y) = matrix
    return jnp.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]]) / (a * d - b * c)


def pixel_grid(size: int) -> Float[Array, "size size 2"]:
    """Returns the `(x, y)` of every pixel of a square image."""
    axis = jnp.arange(size, dtype=jnp.float32)
    return jnp.stack(jnp.meshgrid(axis, axis), axis=-1)


def warp(
    image: Shaped[Array, "height width channels"], matrix: Float[Array, "2 3"], size: int
) -> Float[Array, "size size channels"]:
    """Samples a view of an image. `matrix` maps the view's pixels to the image's."""
    return sample(image, transform(matrix, pixel_grid(size)))


def sample(
    image: Shaped[Array, "height width channels"], source: Float[Array, "*shape 2"]
) -> Float[Array, "*shape channels"]:
    """Samples an image bilinearly at `(x, y)` places. Beyond its edges it is black."""
    height, width, channels = image.shape
    # With a black frame round the image, clamped coordinates need no mask.
    x = jnp.clip(source[..., 0] + 1, 0, width + 1)
    y = jnp.clip(source[..., 1] + 1, 0, height + 1)
    pixels = jnp.pad(image, ((1, 2), (1, 2), (0, 0))).reshape(-1, channels)
    stride = width + 3
    corner = y.astype(jnp.int32) * stride + x.astype(jnp.int32)
    right, down = (x - jnp.floor(x))[..., None], (y - jnp.floor(y))[..., None]

    def row(start: Array) -> Array:
        near, far = (pixels.at[start + step].get(mode="promise_in_bounds") for step in (0, 1))
        return near * (1 - right) + far * right

    return row(corner) * (1 - down) + row(corner + stride) * down
