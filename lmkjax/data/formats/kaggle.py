"""The CSV of Kaggle's Facial Keypoints Detection: a row a face, with its pixels in the row."""

import math
from pathlib import Path

import numpy as np

from lmkjax.data.records import Face, as_points, parse_numbers
from lmkjax.data.sides import scheme_of_file
from lmkjax.data.tables import read_table
from lmkjax.errors import LmkjaxError


def read_faces(path: Path) -> list[Face]:
    """Reads the columns `NAME_x`, `NAME_y` and `Image`. A blank cell is a missing point."""
    header, rows = read_table(path)
    place = {column.lower(): index for index, column in enumerate(header)}
    names = [column[:-2] for column in header if column.lower().endswith("_x")]
    if not names:
        raise LmkjaxError(
            f"{path}: the first row must name the columns NAME_x,NAME_y,...,Image, "
            f"separated by commas, but it is {','.join(header)!r:.80}"
        )
    try:
        columns = [place[f"{name}_{axis}".lower()] for name in names for axis in "xy"]
    except KeyError as error:
        raise LmkjaxError(f"{path}: no column {error.args[0]!r}") from None
    if "image" not in place:
        raise LmkjaxError(f"{path}: has points but no images: no `Image` column of pixels")

    faces = []
    for number, (origin, row) in enumerate(rows, 1):
        points = as_points(parse_numbers([row[column] or "nan" for column in columns], origin))
        pixels = _pixels(row[place["image"]], origin)
        faces.append(Face(path / f"row{number}", points, origin, pixels=pixels))
    return scheme_of_file(faces, names, path)


def _pixels(cell: str, origin: str) -> np.ndarray:
    """Returns the square grey image whose values, row by row, a cell lists."""
    try:
        values = np.array(cell.split(), dtype=np.uint8)
    except (ValueError, OverflowError):
        raise LmkjaxError(
            f"{origin}: `Image` must list grey values from 0 to 255, but it is {cell!r:.40}"
        ) from None
    side = math.isqrt(len(values))
    if side < 2 or side**2 != len(values):
        # A spreadsheet keeps only 32,767 characters of a cell.
        raise LmkjaxError(
            f"{origin}: the {len(values)} values of `Image` make no square; "
            "a spreadsheet may have cut the cell short"
        )
    return values.reshape(side, side)
