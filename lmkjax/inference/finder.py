"""The finder: an hourglass that says where in a photo the faces may be."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike
from PIL import Image

from lmkjax import devices
from lmkjax.config import FinderModel, NetworkConfig
from lmkjax.core.centres import MAPS, decode_centres
from lmkjax.data import crops, tiles
from lmkjax.inference.forward import Variables
from lmkjax.models.hourglass import StackedHourglass

MIN_SCORE = 0.15
"""The lowest peak that is worth a look by the landmark model."""
FAINT_SHARE = 1 / 3
"""Nor is one below this share of its photo's highest."""
CLEAR_SCORE = 0.3
"""The lowest that is learnt from as a pseudo-label, or spares a photo a second look."""
MIN_BELIEF = 0.5
"""The lowest `belief` at which a find is a face."""
ODDS = (-5.5, 8.0, 6.0)
"""The log odds of a face: a constant, and the weights of score and confidence.

They are rounded from a fit on held-out scenes and close-ups, for a precision of about 96%.
"""
MIN_SIDE = 14.0
"""Faces of fewer of the photo's pixels have no points to speak of."""
STEP_BACK = 2.5
SAME_FACE = 0.6
"""Two boxes show one face if they share this much of the smaller."""


class Finds(NamedTuple):
    """One photo's `[N, 4]` square boxes and their `[N]` scores in 0..1, the highest first."""

    boxes: np.ndarray
    scores: np.ndarray


def finder_network(
    config: NetworkConfig, dtype: DTypeLike = jnp.float32, axis_name: str | None = None
) -> StackedHourglass:
    """Returns the hourglass that draws the maps of `lmkjax.core.centres`."""
    return StackedHourglass(config, MAPS - 1, dtype, axis_name)


@dataclass(frozen=True, eq=False)
class Finder:
    """A trained finder. Its boxes are the squares round the faces' points."""

    variables: Variables = field(repr=False)
    config: FinderModel

    def find(self, images: Sequence[Image.Image], min_score: float = MIN_SCORE) -> list[Finds]:
        """Returns the likely faces of each image."""
        return [self._find(image, min_score) for image in images]

    def _find(self, image: Image.Image, min_score: float) -> Finds:
        windows = tiles.tile_windows(image.size, self.config)
        boxes, scores = self._seen(image, windows, min_score)
        if scores.max(initial=0) < CLEAR_SCORE:
            # A face that fills the picture is larger than most that it has learnt, so step back.
            more = self._seen(image, windows[:1] * [1, 1, STEP_BACK], min_score)
            boxes, scores = np.concatenate([boxes, more.boxes]), np.append(scores, more.scores)
        kept = distinct(boxes, scores)
        kept = kept[scores[kept] >= FAINT_SHARE * scores.max(initial=0)]
        return Finds(boxes[kept], scores[kept])

    def _seen(self, image: Image.Image, windows: np.ndarray, min_score: float) -> Finds:
        side = self.config.network.input_size
        seen = _look(self.config.network)(self._on_devices, tiles.cut_tiles(image, windows, side))
        boxes, scores = [], []
        for window, peaks, faces in zip(windows, *seen, strict=True):
            high = peaks >= min_score
            found = crops.box_of(tiles.from_tile(faces[high], window, side))
            sound = _sound(found, crops.box_of(window), crops.whole_box(image))
            boxes.append(found[sound])
            scores.append(peaks[high][sound])
        return Finds(np.concatenate(boxes), np.concatenate(scores))

    @cached_property
    def _on_devices(self) -> Variables:
        return devices.replicate(self.variables, jax.local_device_count())


@cache
def _look(config: NetworkConfig) -> Callable[..., Any]:
    def look(variables: Variables, batch: Array) -> tuple[Array, Array]:
        # A box need not be exact, so this takes the fastest products that the machine has.
        with devices.products_in("auto"):
            stacks: Any = finder_network(config).apply(variables, batch / 255)
        return jax.vmap(decode_centres)(stacks[-1])

    return devices.map_items(look, cpu_batch=1)


def _sound(boxes: np.ndarray, tile: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Returns which boxes are large enough, lie on the photo, and are not cut by a seam."""
    outwards = np.array([-1, -1, 1, 1])
    cut: np.ndarray = (outwards * (boxes - tile) > 0) & (outwards * (frame - tile) > 0.5)
    on_photo = crops.covered(boxes, frame[None])[:, 0] > 0.25
    return on_photo & ~cut.any(axis=1) & (boxes[:, 2] - boxes[:, 0] >= MIN_SIDE)


def belief(scores: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Returns the chance that finds are faces, from their scores and points' mean confidence."""
    return 1 / (1 + np.exp(-(ODDS[0] + ODDS[1] * scores + ODDS[2] * confidence)))


def confidence_for(wanted: float, scores: np.ndarray) -> np.ndarray:
    """Returns the confidence at which finds of these scores reach some `belief`."""
    odds = math.log(wanted / (1 - wanted)) if wanted else -math.inf
    return (odds - ODDS[0] - ODDS[1] * scores) / ODDS[2]


def distinct(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Returns the indices of the best box of each face, the highest score first."""
    kept, rest = [], np.argsort(-scores, kind="stable")
    while len(rest):
        best, rest = rest[0], rest[1:]
        kept.append(best)
        rest = rest[crops.covered(boxes[best, None], boxes[rest])[0] < SAME_FACE]
    return np.array(kept, int)
