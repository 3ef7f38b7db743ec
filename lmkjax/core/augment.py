"""Random views of one face or scene, drawn on the device. Map over a batch with `vmap`."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, PRNGKeyArray, UInt8

from lmkjax.config import AugmentConfig
from lmkjax.core.geometry import invert, pixel_grid, sample, transform, view_matrix, warp
from lmkjax.core.heatmaps import gaussian
from lmkjax.core.schemes import Scheme

BEND_KNOTS = 5
BULGE = 5.0
"""How much further than the knots of a bend the middle of the view may move."""


def _signed(key: PRNGKeyArray, count: int) -> Float[Array, " count"]:
    return jax.random.uniform(key, (count,), minval=-1.0, maxval=1.0)


def _angle(draw: Float[Array, ""], config: AugmentConfig) -> Float[Array, ""]:
    """Spreads a draw from -1..1 over the usual turns, and its outermost share over the rest."""
    if not config.tumble:
        return draw * jnp.radians(config.rotation)
    shares, degrees = jnp.array([[0, 1 - config.tumble, 1], [0, config.rotation, 180]])
    return jnp.sign(draw) * jnp.radians(jnp.interp(jnp.abs(draw), shares, degrees))


def bend(
    key: PRNGKeyArray, points: Float[Array, "points 2"], size: int, strength: float
) -> tuple[Float[Array, "size size 2"], Float[Array, "points 2"]]:
    """Returns where each pixel of a smoothly warped view looks, and the points in that view.

    A grid of Gaussian knots changes the face's proportions. One more moves its middle against its
    outline, as a turn of the head does.
    """
    knot_key, bulge_key = jax.random.split(key)
    knots = jax.random.truncated_normal(knot_key, -2.0, 2.0, (BEND_KNOTS, BEND_KNOTS, 2))
    moves = jnp.pad(knots, ((0, 1), (0, 1), (0, 0))).at[-1, -1].set(BULGE * _signed(bulge_key, 2))
    moves *= strength * size
    centres = jnp.append(jnp.linspace(0, 1, BEND_KNOTS), 0.5)

    def reach(places: Array) -> Array:
        return gaussian(places[:, None] / (size - 1) - centres[None], 0.2)

    def closer(_: object, guess: Array) -> Array:
        x, y = reach(guess[:, 0]), reach(guess[:, 1])
        return points - jnp.einsum("ki,ijc,kj->kc", y, moves, x, precision="highest")

    axis = reach(jnp.arange(size, dtype=jnp.float32))
    field = jnp.einsum("yi,ijc,xj->yxc", axis, moves, axis, precision="highest")
    # The warp is a contraction, so repeating it finds the pixel that looks at each point.
    return pixel_grid(size) + field, jax.lax.fori_loop(0, 12, closer, points)


def _random_matrix(
    key: PRNGKeyArray, side: int, size: int, config: AugmentConfig, may_mirror: bool
) -> tuple[Float[Array, "2 3"], Bool[Array, ""]]:
    """Returns the map from a random view's pixels to a canvas's, and whether it mirrors."""
    draw = _signed(key, 6)
    mirror = (draw[0] > 0) & config.mirror & may_mirror
    matrix = view_matrix(
        side,
        size,
        angle=_angle(draw[1], config),
        zoom=(1 + config.scale) ** draw[2] * (1 + config.stretch) ** (draw[3] * jnp.array([1, -1])),
        shift=draw[4:] * config.shift * size,
        mirror=mirror,
    )
    return matrix, mirror


def random_view(
    key: PRNGKeyArray,
    canvas: UInt8[Array, "side side 3"],
    points: Float[Array, "points 2"],
    scheme: Scheme,
    size: int,
    config: AugmentConfig,
) -> tuple[Float[Array, "size size 3"], Float[Array, "points 2"]]:
    """Turns, zooms, shifts, mirrors and bends a face in one sampling. Colours are in 0..1."""
    matrix, mirror = _random_matrix(key, len(canvas), size, config, bool(scheme.mirror_pairs))
    grid, points = pixel_grid(size), transform(invert(matrix), points)
    if config.bend:
        grid, points = bend(jax.random.fold_in(key, 1), points, size, config.bend)
    image = sample(canvas, transform(matrix, grid)) / 255
    return image, jnp.where(mirror, points[scheme.mirror_order], points)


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


def _degraded(cover_key: Array, colour_key: Array, image: Array, config: AugmentConfig) -> Array:
    return jitter_colour(colour_key, occlude(cover_key, image, config.occlusion), config.colour)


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
    return _degraded(cover_key, colour_key, image, config), points


def augment_scene(
    key: PRNGKeyArray,
    tile: UInt8[Array, "size size 3"],
    faces: Float[Array, "faces 3"],
    config: AugmentConfig,
) -> tuple[Float[Array, "size size 3"], Float[Array, "faces 3"]]:
    """Returns a random view of a tile in 0..1, and its faces' `x, y, side` in that view."""
    view_key, cover_key, colour_key = jax.random.split(key, 3)
    matrix, _ = _random_matrix(view_key, len(tile), len(tile), config, may_mirror=True)
    image = warp(tile, matrix, len(tile)) / 255
    zoom = jnp.abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) ** -0.5
    faces = jnp.column_stack([transform(invert(matrix), faces[:, :2]), zoom * faces[:, 2]])
    return _degraded(cover_key, colour_key, image, config), faces
