"""Telling whether two images show the same photo, so that validation stays apart from training."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from lmkjax.storage import digest

THUMBNAIL_SIDE = 16
MAX_DIFFERENCE = 10
"""Grey levels by which the thumbnails of near-duplicates may differ, in their worst pixel."""


@dataclass(frozen=True, eq=False)
class Photo:
    """What identifies an image.

    Attributes:
        name: Its path, less what tells one face of a photo from another.
        size: Its width and height.
        thumbnail: A few grey pixels, which outlast resizing and compression.
    """

    name: str
    size: tuple[int, int]
    thumbnail: np.ndarray

    @classmethod
    def of(cls, path: Path, image: Image.Image) -> "Photo":
        small = image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX)
        return cls(photo_name(path), image.size, np.asarray(small.convert("L"), np.int16).ravel())

    @property
    def digest(self) -> str:
        """A hash that recognises the same pixels again, and gives none of them away."""
        return digest(repr(self.size).encode(), self.thumbnail.tobytes())


def photo_name(path: Path) -> str:
    """Returns a path less what tells one face or copy of a photo from another."""
    # 300W stores each face of photo `123` in its own file: `123_1.jpg`, `123_2.jpg`. Roboflow's
    # augmented copies of `a.png` are `a_png.rf.HASH.jpg`.
    path = path.resolve()
    return str(path.parent / re.sub(r"((?<=\d) ?_\d{1,2}|\.rf\.\w+)$", "", path.stem))


def shared(photos: Sequence[Photo], others: Sequence[Photo]) -> np.ndarray:
    """Returns which of `photos` are among `others`, by name or as near-duplicates."""
    if not others:
        return np.zeros(len(photos), bool)
    names = {other.name for other in others}
    # Near-duplicates are near in brightness, so only a slice of the sorted others can match.
    thumbnails = np.stack(sorted((other.thumbnail for other in others), key=np.mean))
    brightness = thumbnails.mean(axis=1)

    def is_shared(photo: Photo) -> bool:
        reach = photo.thumbnail.mean() + np.array([-1, 1]) * (MAX_DIFFERENCE + 1)
        near = thumbnails[slice(*np.searchsorted(brightness, reach))]
        worst = np.abs(near - photo.thumbnail).max(axis=1)
        return photo.name in names or bool((worst <= MAX_DIFFERENCE).any())

    return np.array([is_shared(photo) for photo in photos], bool)
