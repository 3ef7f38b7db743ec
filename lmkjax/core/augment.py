"""Random views of one face, drawn on the device. Map over a batch with `vmap`."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, PRNGKeyArray, UInt8

from lmkjax.config import AugmentConfig
from lmkjax.core.geometry import invert, pixel_grid, transform, view_matrix, warp
from lmkjax.core.schemes import Scheme


def _signed(key: PRNGKeyArray, count: int) -> Float[Array, " count"]:
    return jax.random.uniform(key, (count,), minval=-1.0, maxval=1.0)


def _angle(draw: Float[Array, ""], config: AugmentConfig) -> Float[Array, ""]:
    """Spreads a draw from -1..1 over the usual turns, and its outermost share over the rest."""
    if not config.tumble:
        return draw * jnp.radians(config.rotation)
    shares, degrees = jnp.array([[0, 1 - config.tumble, 1], [0, config.rotation, 180]])
    return jnp.sign(draw) * jnp.radians(jnp.interp(jnp.abs(draw), shares, degrees))


def random_view(
    key: PRNGKeyArray,
    canvas: UInt8[Array, "side side 3"],
    points: Float[Array, "points 2"],
    scheme: Scheme,
    size: int,
    config: AugmentConfig,
) -> tuple[Float[Array, "size size 3"], Float[Array, "points 2"]]:
    """Turns, zooms, shifts and mirrors a face by one affine map. Colours come out in 0..1."""
    draw = _signed(key, 6)
    mirror = (draw[0] > 0) & config.mirror & bool(scheme.mirror_pairs)
    matrix = view_matrix(
        canvas.shape[0],
        size,
        angle=_angle(draw[1], config),
        zoom=(1 + config.scale) ** draw[2] * (1 + config.stretch) ** (draw[3] * jnp.array([1, -1])),
        shift=draw[4:] * config.shift * size,
        mirror=mirror,
    )
    points = transform(invert(matrix), points)
    return warp(canvas, matrix, size) / 255, jnp.where(mirror, points[scheme.mirror_order], points)


def to_grey(image: Float[Array, "*shape 3"]) -> Float[Array, "*shape 1"]:
    """Returns the brightness of RGB pixels."""
    return 0.3 * image[..., :1] + 0.59 * image[..., 1:2] + 0.11 * image[..., 2:]


def drop_pixels(
    key: PRNGKeyArray, image: Float[Array, "size size channels"], share: float
) -> Float[Array, "size size channels"]:
    """Turns about `share` of the pixels black."""
    return jnp.where(jax.random.bernoulli(key, share, (*image.shape[:2], 1)), 0.0, image)


def jitter_colour(
    key: PRNGKeyArray, image: Float[Array, "size size 3"], strength: float
) -> Float[Array, "size size 3"]:
    """Changes saturation, contrast, brightness and tint. A strength of 0 changes nothing."""
    draw = _signed(key, 6) * strength
    saturation = jnp.maximum(1 + 3 * draw[0], 0.0)
    contrast, brightness, tint = jnp.exp(1.5 * draw[1]), 0.5 * draw[2], 1 + 0.3 * draw[3:]
    grey = to_grey(image)
    image = grey + saturation * (image - grey)
    image = (image - 0.5) * contrast + 0.5 + brightness
    return jnp.clip(image * tint[None, None], 0.0, 1.0)


def occlude(
    key: PRNGKeyArray, image: Float[Array, "size size 3"], probability: float
) -> Float[Array, "size size 3"]:
    """Covers a random rectangle, of 15% to 50% of the side, with something that is not a face.

    The cover blends a flat colour with the image turned on its side, so that it has texture.
    """
    size = image.shape[0]
    draw = jax.random.uniform(key, (9,))
    centre, half = (0.15 + 0.7 * draw[:2]) * size, (0.075 + 0.175 * draw[2:4]) * size
    inside = (jnp.abs(pixel_grid(size) - centre[None, None]) < half[None, None]).all(axis=-1)
    cover = draw[4] * draw[None, None, 5:8] + (1 - draw[4]) * image.swapaxes(0, 1)
    return jnp.where(inside[..., None] & (draw[8] < probability), cover, image)


def augment(
    key: PRNGKeyArray,
    canvas: UInt8[Array, "side side 3"],
    points: Float[Array, "points 2"],
    scheme: Scheme,
    size: int,
    config: AugmentConfig,
) -> tuple[Float[Array, "size size 3"], Float[Array, "points 2"]]:
    """Returns a random training image in 0..1, and the points in its pixels.

    `canvas` holds the face's crop in its middle `size` pixels, and the surroundings round it.
    """
    view_key, cover_key, colour_key = jax.random.split(key, 3)
    image, points = random_view(view_key, canvas, points, scheme, size, config)
    image = occlude(cover_key, image, config.occlusion)
    return jitter_colour(colour_key, image, config.colour), points
