"""DeepLabCut's `CollectedData` CSV: a row for each image, counted from 0.

Its header rows are `scorer`, perhaps `individuals`, `bodyparts` and `coords`. An image's path is
in one column, or split over three.
"""

import csv
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from lmkjax.core.schemes import Scheme
from lmkjax.data.formats.marks import NO_POINTS, Mark, Marked, faces_of
from lmkjax.data.formats.places import Places
from lmkjax.data.records import Face, check_count, parse_numbers
from lmkjax.data.tables import as_text, from_text, read_table
from lmkjax.errors import LmkjaxError

logger = logging.getLogger(__name__)

FOLDER = "labeled-data"
UNIQUE = "single"
"""The individual that holds the points that belong to no animal."""

Columns = dict[tuple[str, str], dict[str, int]]
"""The columns of `x` and `y`, by individual and point."""


def read_faces(paths: Sequence[Path]) -> list[Face]:
    """Reads the tables of a project. A blank cell is a missing point."""
    # `training-datasets` holds older copies of the same labels.
    paths = [path for path in paths if path.absolute().parent.parent.name == FOLDER] or paths
    order: list[str] = []
    marked = [each for path in paths for each in _marked(path, order)]
    faces = faces_of(marked, paths[0], order)
    return [face for face in faces if not np.isnan(face.points).all()]


def _marked(path: Path, order: list[str]) -> Iterator[Marked]:
    first, rows = read_table(path)
    if [cell.lower() for cell in first[:1]] != ["scorer"] or len(first) < 3:
        raise LmkjaxError(
            f"{path}: the first row must start with `scorer`, with cells separated by commas, "
            f"but it is {','.join(first)!r:.60}"
        )
    header = {}
    for _, row in rows:
        header[row[0].lower()] = row
        if row[0].lower() not in ("individuals", "bodyparts"):
            break
    columns = _columns(header, path)
    order += [name for _, name in columns]
    start = min(min(axes.values()) for axes in columns.values())
    here = path.absolute().parent
    in_project = here.parent.name == FOLDER
    places = Places([here.parent.parent, here] if in_project else [here, *here.parents[:4]])
    for origin, row in rows:
        name = "/".join(filter(None, row[:start])).replace("\\", "/")
        if not name:
            raise LmkjaxError(f"{origin}: names no image")
        marks = []
        for (individual, point), axes in columns.items():
            x, y = parse_numbers([row[axes[axis]] or "nan" for axis in "xy"], origin)
            marks.append(Mark(point, x, y, individual))
        # A video's folder may have been renamed since.
        image = places(name, *[name.rpartition("/")[2]] * in_project)
        yield Face(image, NO_POINTS, origin), marks


def _columns(header: Mapping[str, Sequence[str]], path: Path) -> Columns:
    if not {"bodyparts", "coords"} <= set(header):
        raise LmkjaxError(f"{path}: the rows `bodyparts` and `coords` must follow `scorer`")
    coords = [cell.lower() for cell in header["coords"]]
    if "likelihood" in coords:
        raise LmkjaxError(f"{path}: holds a model's predictions; give a CollectedData file")
    owners = header.get("individuals") or [""] * len(coords)
    columns: Columns = {}
    for index, axis in enumerate(coords):
        if index and axis:
            axes = columns.setdefault((owners[index], from_text(header["bodyparts"][index])), {})
            axes[axis if axis not in axes else "twice"] = index
    for (_, point), axes in columns.items():
        if set(axes) != {"x", "y"} or not point:
            raise LmkjaxError(f"{path}: the point {point!r:.60} needs one column each of x and y")
    if not columns:
        raise LmkjaxError(f"{path}: its row `coords` has no x and y")
    check_count(len({point for _, point in columns}), path)
    animals = {key: axes for key, axes in columns.items() if key[0] != UNIQUE}
    if animals and len(animals) < len(columns):
        unique = ", ".join(point for owner, point in columns if owner == UNIQUE)
        logger.warning("%s: left out the points that belong to no animal: %s", path, unique)
    return animals or columns


def write_faces(file: IO[str], images: Mapping[str, Sequence[Face]], scheme: Scheme) -> None:
    """Writes the faces of each named image, as individuals if any image has several."""
    count, width = max(map(len, images.values())), 2 * len(scheme)
    table = csv.writer(file)
    table.writerow(["scorer", *["lmkjax"] * width * count])
    if count > 1:
        table.writerow(
            ["individuals", *(f"individual{i // width + 1}" for i in range(width * count))]
        )
    table.writerow(["bodyparts", *[as_text(name) for name in scheme.points for _ in "xy"] * count])
    table.writerow(["coords", *"xy" * len(scheme) * count])
    for name, faces in images.items():
        values = np.ravel([face.points for face in faces]).tolist()
        cells = ["" if np.isnan(value) else value for value in values]
        table.writerow([as_text(name, "./"), *cells, *[""] * (width * count - len(cells))])
