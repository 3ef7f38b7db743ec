"""A photo as the finder sees it: square tiles of one size, at a few scales.

The first tile holds the whole photo, and shows the large faces. Where the smallest faces would be
lost in it, finer levels follow. Their number depends on the finder, not on the photo's pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from PIL import Image

from lmkjax.config import FinderModel
from lmkjax.data import crops
from lmkjax.data.streams import map_ahead

CLEAR_SIDE = 10.0
"""The side, in a tile's pixels, from which faces are found well."""
MIN_FACE = 20.0
"""No finer level is added for faces of fewer of the photo's own pixels."""
LEVEL_RATIO = 3.0
"""The most by which one level is finer than the last."""
OVERLAP = 4.5 * CLEAR_SIDE
"""A face that lies whole in no tile is wider than this, and so is clear on the level before."""
SLACK = (1.0, 1.06, 1.12, 1.18, 1.25)
"""How much coarser the finest level may be, if that saves tiles."""
MAX_FACES = 64
"""The most faces of a tile, the largest first, that training tells from the background."""


@dataclass(frozen=True, eq=False)
class Scene:
    """A tile that is ready for training, with `[N, 3]` faces in its pixels, padded with NaN."""

    canvas: np.ndarray
    points: np.ndarray


def tile_windows(size: tuple[int, int], config: FinderModel) -> np.ndarray:
    """Returns the `[N, 3]` windows of the tiles of a photo of some width and height."""
    side = config.network.input_size
    overlap = min(OVERLAP, side / 2)

    def centres(length: int, step: float) -> np.ndarray:
        count = math.ceil((length / step - overlap) / (side - overlap) - 1e-9)
        reach = max(length - step * side, 0) / 2
        return (length - 1) / 2 + np.linspace(-reach, reach, max(count, 1))

    def level(step: float) -> list[tuple[float, ...]]:
        return list(product(*(centres(length, step) for length in size), [step * side]))

    coarsest = max(size) / side
    needed = max(config.smallest * math.sqrt(math.prod(size)), MIN_FACE) / CLEAR_SIDE
    finest = min((min(needed * slack, coarsest) for slack in SLACK), key=lambda s: len(level(s)))
    levels = math.ceil(math.log(coarsest / finest, LEVEL_RATIO) - 1e-9)
    return np.array([w for step in np.geomspace(coarsest, finest, levels + 1) for w in level(step)])


def cut_tiles(image: Image.Image, windows: np.ndarray, side: int) -> list[np.ndarray]:
    """Cuts out tiles. A large photo is shrunk once, for all of them."""
    factor = max(int(windows[:, 2].min() / side), 1)
    shrunk = image.reduce(factor) if factor > 1 else image
    edge = np.array([[0.5, 0.5, 0]])
    cut, moved = partial(crops.cut, shrunk, size=side), (windows + edge) / factor - edge
    return list(map_ahead(cut, moved) if len(moved) > 1 else map(cut, moved))


def to_tile(faces: np.ndarray, window: np.ndarray, side: int) -> np.ndarray:
    """Maps `[N, 3]` faces, each a centre and a side, from a photo to one of its tiles."""
    centres = crops.to_crop(faces[:, :2], window, side)
    return np.column_stack([centres, faces[:, 2] * side / window[2]])


def from_tile(faces: np.ndarray, window: np.ndarray, side: int) -> np.ndarray:
    """The inverse of `to_tile`."""
    centres = crops.from_crop(faces[:, :2], window, side)
    return np.column_stack([centres, faces[:, 2] * window[2] / side])


def cut_scenes(image: Image.Image, faces: np.ndarray, config: FinderModel) -> list[Scene]:
    """Returns a photo's tiles, each with those of the `[N, 3]` faces that reach into it."""
    side, windows = config.network.input_size, tile_windows(image.size, config)
    scenes = []
    for window, tile in zip(windows, cut_tiles(image, windows, side), strict=True):
        inside = (abs(faces[:, :2] - window[:2]) < (faces[:, 2:] + window[2]) / 2).all(axis=1)
        scenes.append(Scene(tile, to_tile(faces[inside], window, side).astype(np.float32)))
    return scenes


def padded(scenes: Sequence[Scene]) -> list[Scene]:
    """Returns scenes that all list the same number of faces, so that they stack."""
    count = int(np.clip(max(len(scene.points) for scene in scenes), 1, MAX_FACES))

    def pad(faces: np.ndarray) -> np.ndarray:
        largest = faces[np.argsort(-faces[:, 2])[:count]]
        return np.pad(largest, ((0, count - len(largest)), (0, 0)), constant_values=np.nan)

    return [Scene(scene.canvas, pad(scene.points)) for scene in scenes]
