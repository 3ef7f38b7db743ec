"""Pseudo-labels and their two scores: a look at each face, and another from a changed view."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image

from lmkjax import devices
from lmkjax.config import ModelConfig
from lmkjax.core.geometry import transform, view_matrix, warp
from lmkjax.core.metrics import face_size
from lmkjax.core.schemes import Scheme
from lmkjax.core.sifting import pair_distance
from lmkjax.data import crops
from lmkjax.inference.forward import CPU_BATCH, Variables, answer
from lmkjax.inference.model import Model

MAX_DEGREES = 5.0
MAX_ZOOM = 0.05
BLANK_RANGE = 8
"""An image is blank if no colour channel spans more levels."""


class TwoViews(NamedTuple):
    """Both answers for N faces, in image pixels, their points' mean peaks, and the scores."""

    points: np.ndarray
    second_points: np.ndarray
    peaks: np.ndarray
    peak: np.ndarray
    confidence: np.ndarray
    distance: np.ndarray


@cache
def _second_look(
    config: ModelConfig, scheme: Scheme, precision: str, mirror: bool
) -> Callable[..., Any]:
    """Returns the function from canvases, draws and first answers to the second answers.

    Those are in the first view's pixels, and come with their peaks and their distances.
    """
    size, order = config.network.input_size, scheme.mirror_order if mirror else slice(None)

    def matrix(side: int, draw: Array) -> Array:
        angle, zoom = jnp.radians(MAX_DEGREES) * draw[0], 1 + MAX_ZOOM * draw[1]
        return view_matrix(side, size, angle=angle, zoom=zoom, mirror=mirror)

    def look(variables: Variables, batch: tuple[Array, Array, Array]) -> tuple[Array, ...]:
        canvases, draws, first = batch
        views = jax.vmap(lambda c, draw: warp(c, matrix(len(c), draw), size))(canvases, draws)
        seen = answer(config, scheme, variables, views, precision)
        second = jax.vmap(lambda p, draw: transform(matrix(size, draw), p))(seen.points, draws)
        length = jnp.maximum(face_size(first, scheme, scheme.normalisers[0], float(size)), 1.0)
        second = second[:, order]
        return second, seen.peaks[:, order], pair_distance(first, second, length)

    return devices.map_items(look, CPU_BATCH)


def two_views(
    model: Model,
    images: Sequence[Image.Image],
    boxes: Sequence[np.ndarray | None],
    seeds: Sequence[Sequence[int]],
    mirror: bool,
) -> TwoViews:
    """Labels and scores one or more faces.

    Args:
        model: The teacher.
        images: Each face's image.
        boxes: Its box, or `None` if the image shows that face alone.
        seeds: The numbers from which its second view derives.
        mirror: Whether the second view is mirrored, if the scheme has mirror pairs.
    """
    size, scheme = model.config.network.input_size, model.scheme
    first = model.locate(images, boxes)
    in_crops = crops.to_crop(first.points, first.windows, size).astype(np.float32)
    faces = [
        (
            crops.cut(image, window, size, border=size // 12 + 1),
            np.random.default_rng(seed).uniform(-1, 1, 2).astype(np.float32),
            points,
        )
        for image, window, seed, points in zip(images, first.windows, seeds, in_crops, strict=True)
    ]
    look = _second_look(model.config, scheme, model.precision, mirror and bool(scheme.mirror_pairs))
    second, peaks, distance = look(model.on_devices, faces)
    second = crops.from_crop(second, first.windows, size)
    # A network that has seen only faces draws its average one on a blank image.
    blank = [np.ptp(image.getextrema(), axis=1).max() <= BLANK_RANGE for image in images]
    peak = np.where(blank, 0.0, first.peaks.mean(axis=1))
    peaks = (first.peaks + peaks) / 2
    return TwoViews(first.points, second, peaks, peak, first.chi_square, distance)
