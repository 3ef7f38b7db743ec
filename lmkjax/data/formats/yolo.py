"""YOLO pose, as Ultralytics and Roboflow write it: a YAML file, and a `.txt` for each image.

A line is a class, a box and the points, in shares of the image from its corner.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from lmkjax.config import describe
from lmkjax.core.schemes import Scheme
from lmkjax.data.folders import walk
from lmkjax.data.formats.marks import CORNER_ORIGIN
from lmkjax.data.images import image_size, is_image
from lmkjax.data.records import MAX_POINTS, Face, as_points, parse_numbers
from lmkjax.data.sides import choose_scheme, scheme_of_file
from lmkjax.errors import LmkjaxError, each_or_all_faults
from lmkjax.storage import read_text, read_yaml

logger = logging.getLogger(__name__)

SUFFIXES = (".yaml", ".yml")
MAX_SHARE = 2.0
"""A coordinate beyond this is in pixels."""
_BOX = 5


class _Settings(BaseModel):
    kpt_shape: tuple[Annotated[int, Field(gt=0, le=MAX_POINTS)], Literal[2, 3]]
    flip_idx: Annotated[list[int], Field(fail_fast=True)] | None = None
    kpt_names: dict[int | str, Annotated[list[str], Field(fail_fast=True)]] | None = None
    path: str | None = None


def read_faces(path: Path, part: Path | None = None) -> list[Face]:
    """Reads the `labels` folders under a YAML file's own folder, or those of a part of the set."""
    try:
        settings = _Settings.model_validate({str(k).lower(): v for k, v in read_yaml(path).items()})
    except ValidationError as error:
        raise LmkjaxError(f"{path}: not a YOLO pose data set: {describe(error):.200}") from None
    roots = [part] if part else [path.parent / (settings.path or ""), path.parent]
    files = next(filter(None, map(_label_files, roots)), [])
    read = partial(_read_file, shape=settings.kpt_shape, images_in=cache(_images_in))
    found = list(chain.from_iterable(each_or_all_faults(read, files, "label files")))
    if not found:
        raise LmkjaxError(f"{part or path}: no points in any `labels` folder of it")
    classes, faces = sorted({kind for kind, _ in found}), [face for _, face in found]
    names = {tuple(each) for each in (settings.kpt_names or {}).values()}
    if len(names) > 1:
        raise LmkjaxError(f"{path}: its classes have different kpt_names; keep one class")
    if len(classes) > 1:
        logger.warning("%s: its %d classes are learnt as one kind of subject.", path, len(classes))
    for each in names:
        if len(each) != settings.kpt_shape[0]:
            raise LmkjaxError(f"{path}: kpt_names has {len(each)} names, unlike kpt_shape")
        faces = scheme_of_file(faces, each, path)
    scheme = _flipped(choose_scheme(faces), settings.flip_idx or [], path)
    return [replace(face, scheme=scheme) for face in faces]


def _label_files(root: Path) -> list[Path]:
    root = root.resolve()
    root = _swapped(root, "images", "labels") if "images" in root.parts[-2:] else root
    return [
        file
        for file in (walk(root) if root.is_dir() else [root])
        if file.suffix.lower() == ".txt" and file.name.lower() != "classes.txt"
        if "labels" in file.parts[max(len(root.parts) - 3, 0) :] and file.is_file()
    ]


def _swapped(path: Path, old: str, new: str) -> Path:
    """Returns a path with the last of its parts of one name replaced."""
    parts = list(path.parts)
    parts[-1 - parts[::-1].index(old)] = new
    return Path(*parts)


def _images_in(folder: Path) -> dict[str, Path]:
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return {file.stem: file for file in filter(is_image, files)}


def _read_file(
    file: Path, shape: tuple[int, int], images_in: Callable[[Path], dict[str, Path]]
) -> list[tuple[float, Face]]:
    """Returns the class and the face of each line."""
    if not (lines := list(_lines(file, shape))):
        return []
    folder = _swapped(file.parent, "labels", "images")
    if not (image := images_in(folder).get(file.stem)):
        raise LmkjaxError(f"{file}: no image of that name in {folder}")
    size = image_size(image)
    return [(kind, Face(image, xy * size - CORNER_ORIGIN, origin)) for kind, xy, origin in lines]


def _lines(file: Path, shape: tuple[int, int]) -> Iterator[tuple[float, np.ndarray, str]]:
    for number, line in enumerate(read_text(file).splitlines(), 1):
        origin = f"{file}, line {number}"
        if not (values := parse_numbers(line.split(), origin)):
            continue
        if len(values) != (needed := _BOX + shape[0] * shape[1]):
            raise LmkjaxError(f"{origin}: {len(values)} numbers, but kpt_shape needs {needed}")
        rows = np.reshape(values[_BOX:], shape)
        shares = rows[:, :2]
        # Without visibility, a missing point is written as zeros or as negative.
        known = rows[:, 2] > 0 if shape[1] == 3 else (shares.max(1) > 0) & (shares.min(1) >= 0)
        if (abs(shares[known]) > MAX_SHARE).any():
            raise LmkjaxError(f"{origin}: its points must be shares of the image, from 0 to 1")
        if known.any():
            yield values[0], as_points(np.where(known[:, None], shares, np.nan).tolist()), origin


def _flipped(scheme: Scheme, order: Sequence[int], path: Path) -> Scheme:
    """Returns a scheme with the pairs of a `flip_idx`. One that swaps nothing says nothing."""
    if list(order) in ([], list(range(len(scheme))), scheme.mirror_order.tolist()):
        return scheme
    if len(order) != len(scheme) or not set(order) <= set(range(len(scheme))):
        raise LmkjaxError(f"{path}: flip_idx must have {len(scheme)} numbers, counted from 0")
    for index, partner in enumerate(order):
        if order[partner] != index:
            raise LmkjaxError(
                f"{path}: flip_idx pairs {index} with {partner}, but {partner} with "
                f"{order[partner]}; make each pair mutual"
            )
    names = scheme.points
    return replace(
        scheme, mirror_pairs=tuple((names[a], names[b]) for a, b in enumerate(order) if a < b)
    )
