"""The `.pts` files of 300W and Menpo: one face a file, beside its image, counted from 1."""

import re
from pathlib import Path

import numpy as np

from lmkjax.data.records import as_points, parse_numbers
from lmkjax.errors import LmkjaxError
from lmkjax.storage import atomic_write, read_text

_HEADER = re.compile(r"(version|n_points)\s*:\s*(\S*)", re.IGNORECASE)


def read_points(path: Path) -> np.ndarray:
    """Returns the points of one file, counted from 0."""
    text = read_text(path)
    numbers: list[float] = []
    declared = None
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip().strip("{}").strip()
        if header := _HEADER.fullmatch(line):
            declared = header[2] if header[1].lower() == "n_points" else declared
        elif fields := line.split():
            origin = f"{path}, line {number}"
            if len(fields) != 2:
                raise LmkjaxError(f"{origin}: expected `x y`, found {line!r:.60}")
            numbers += parse_numbers(fields, origin)
    count = len(numbers) // 2
    if not count:
        raise LmkjaxError(f"{path}: no points in it")
    if declared not in (None, str(count)):
        raise LmkjaxError(
            f"{path}: n_points is {declared}, but it has {count}; a missing point is `nan nan`"
        )
    if "{" in text and "}" not in text:
        raise LmkjaxError(f"{path}: cut short: no closing brace")
    return as_points(numbers) - 1


def write_points(path: Path, points: np.ndarray) -> None:
    """Writes points that are counted from 0."""
    lines = "".join(f"{x + 1:.6f} {y + 1:.6f}\n" for x, y in points)
    with atomic_write(path) as file:
        file.write(f"version: 1\nn_points: {len(points)}\n{{\n{lines}}}\n")
