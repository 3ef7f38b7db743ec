"""The `.cat` files of the CAT data set: `9 x y x y ...`, beside the image, counted from 0."""

from pathlib import Path

import numpy as np

from lmkjax.core.schemes import CAT_9
from lmkjax.data.records import as_points, parse_numbers
from lmkjax.errors import LmkjaxError
from lmkjax.storage import read_text


def read_points(path: Path) -> np.ndarray:
    """Returns the points of one file. Its "left eye" comes first, and is the cat's right."""
    numbers = parse_numbers(read_text(path).split(), str(path))
    count = len(CAT_9)
    if numbers[:1] != [count] or len(numbers) != 1 + 2 * count:
        raise LmkjaxError(
            f"{path}: expected `{count}` and {2 * count} coordinates, found {len(numbers)} numbers"
        )
    return as_points(numbers[1:])
