"""The record that every label reader produces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lmkjax.core.schemes import Scheme
from lmkjax.errors import LmkjaxError

MAX_COORDINATE = 1e9
MAX_POINTS = 1000


@dataclass(frozen=True, eq=False)
class Face:
    """One labelled face.

    Attributes:
        image: The image file, or a name for `pixels`.
        points: `[K, 2]` in the upright image's pixels, counted from 0. A missing point is NaN.
        origin: Where the labels were read, for messages.
        scheme: What the points are, if the file says.
        pixels: The image, if the label file holds it.
        size: The width and height of the image that was labelled, if the file says.
    """

    image: Path
    points: np.ndarray
    origin: str
    scheme: Scheme | None = None
    pixels: np.ndarray | None = None
    size: tuple[int, int] | None = None

    def check_size(self, size: tuple[int, int]) -> None:
        """Refuses an image that has been resized or turned since it was labelled."""
        if self.size not in (None, size):
            raise LmkjaxError(
                f"{self.origin}: labelled at a size of {self.size}, but {self.image} is {size} "
                "when upright; use the image that was labelled"
            )


def parse_numbers(fields: Sequence[str], origin: str) -> list[float]:
    """Parses numbers as label files write them. `nan` marks a missing one."""
    numbers = []
    for field in fields:
        try:
            number = float(field)
        except ValueError:
            number = math.inf
        if abs(number) > MAX_COORDINATE:
            hint = "; use a decimal point, and no comma" if "," in field else ""
            raise LmkjaxError(f"{origin}: {field!r:.40} is not a coordinate{hint}")
        numbers.append(number)
    return numbers


def as_points(numbers: Sequence[float]) -> np.ndarray:
    """Returns `x, y, x, y, ...` as `[K, 2]`. A point that lacks either coordinate is missing."""
    points = np.array(numbers, dtype=np.float64).reshape(-1, 2)
    return np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)


def check_count(points: int, origin: object) -> None:
    """Refuses a scheme of too many points."""
    if points > MAX_POINTS:
        raise LmkjaxError(f"{origin}: {points:,} points a face, past the limit of {MAX_POINTS:,}")
