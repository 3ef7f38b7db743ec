"""Pseudo-labels and their two scores: a look at each face, and another from a changed view."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image

from lmkjax.core.geometry import transform, view_matrix, warp
from lmkjax.core.metrics import face_size
from lmkjax.core.schemes import Scheme
from lmkjax.core.sifting import pair_distance
from lmkjax.data import crops
from lmkjax.inference.model import Model

MAX_DEGREES = 5.0
MAX_ZOOM = 0.05
BLANK_RANGE = 8
"""An image is blank if no colour channel spans more levels."""


class TwoViews(NamedTuple):
    """Both answers for N images, in image pixels, their points' mean peaks, and the scores."""

    points: np.ndarray
    second_points: np.ndarray
    peaks: np.ndarray
    peak: np.ndarray
    confidence: np.ndarray
    distance: np.ndarray


@partial(jax.jit, static_argnames=("size", "mirror"))
def _second_view(canvas: Array, draw: Array, size: int, mirror: bool) -> tuple[Array, Array]:
    """Returns the changed view of a canvas, and the map from its pixels to the first view's."""
    angle, zoom = jnp.radians(MAX_DEGREES) * draw[0], 1 + MAX_ZOOM * draw[1]
    matrix = partial(view_matrix, size=size, angle=angle, zoom=zoom, mirror=mirror)
    return warp(canvas, matrix(len(canvas)), size).round().astype(jnp.uint8), matrix(size)


@partial(jax.jit, static_argnames=("size", "mirror", "scheme"))
def _compare(
    first: Array, second: Array, matrix: Array, size: int, mirror: bool, scheme: Scheme
) -> tuple[Array, Array]:
    """Returns the second answer in the first view's pixels, and its distance from the first."""
    second = transform(matrix, second[scheme.mirror_order] if mirror else second)
    length = jnp.maximum(face_size(first, scheme, scheme.normalisers[0], float(size)), 1.0)
    return second, pair_distance(first[None], second[None], length[None])[0]


def two_views(
    model: Model, images: Sequence[Image.Image], seeds: Sequence[Sequence[int]], mirror: bool
) -> TwoViews:
    """Labels and scores one or more images of one face each.

    Args:
        model: The teacher.
        images: The images, which need no boxes.
        seeds: For each image, the numbers from which its second view derives.
        mirror: Whether the second view is mirrored, if the scheme has mirror pairs.
    """
    size, scheme = model.config.network.input_size, model.scheme
    mirror = mirror and bool(scheme.mirror_pairs)
    first = model.locate(images, [None] * len(images))
    views = [
        _second_view(
            crops.cut(image, window, size, border=size // 12 + 1),
            np.random.default_rng(seed).uniform(-1, 1, 2),
            size,
            mirror,
        )
        for image, window, seed in zip(images, first.windows, seeds, strict=True)
    ]
    answers = model.run([np.asarray(view) for view, _ in views])
    in_crops = crops.to_crop(first.points, first.windows, size)
    compared = [
        _compare(points, answer, matrix, size, mirror, scheme)
        for points, answer, (_, matrix) in zip(in_crops, answers.points, views, strict=True)
    ]
    second, distance = map(np.stack, zip(*jax.device_get(compared), strict=True))
    second = crops.from_crop(second, first.windows, size)
    # A network that has seen only faces draws its average one on a blank image.
    blank = [np.ptp(image.getextrema(), axis=1).max() <= BLANK_RANGE for image in images]
    peak = np.where(blank, 0.0, first.peaks.mean(axis=1))
    peaks = (first.peaks + (answers.peaks[:, scheme.mirror_order] if mirror else answers.peaks)) / 2
    return TwoViews(first.points, second, peaks, peak, first.chi_square, distance)
