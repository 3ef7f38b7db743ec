"""labelme's JSON: a file for each image, counted from the image's corner."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from lmkjax.config import describe
from lmkjax.data.formats.marks import CORNER_ORIGIN, NO_POINTS, Mark, Marked, faces_of
from lmkjax.data.formats.places import Places
from lmkjax.data.images import FORMATS, read_image
from lmkjax.data.records import MAX_COORDINATE, Face
from lmkjax.errors import LmkjaxError, each_or_all_faults
from lmkjax.storage import read_json

Coordinate = Annotated[float, Field(gt=-MAX_COORDINATE, lt=MAX_COORDINATE)]


class _Shape(BaseModel):
    label: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
    points: Annotated[list[tuple[Coordinate, Coordinate]], Field(fail_fast=True)]
    group_id: int | str | None = None
    shape_type: str | None = None


class _File(BaseModel):
    shapes: Annotated[list[_Shape], Field(fail_fast=True)]
    imagePath: str
    imageData: str | None = None
    imageWidth: int | None = None
    imageHeight: int | None = None


def read_faces(paths: Sequence[Path]) -> list[Face]:
    """Reads the shapes of type `point`, by their labels and groups."""
    marked = each_or_all_faults(_marked, paths, "label files")
    return faces_of(marked, paths[0] if len(paths) == 1 else paths[0].parent)


def _marked(path: Path) -> Marked:
    try:
        file = _File.model_validate(read_json(path))
    except ValidationError as error:
        raise LmkjaxError(f"{path}: not a labelme file: {describe(error):.200}") from None
    marks = [
        Mark(shape.label.strip(), x - CORNER_ORIGIN, y - CORNER_ORIGIN, shape.group_id)
        for shape in file.shapes
        if (shape.shape_type or "").lower() == "point"
        for x, y in shape.points
    ]
    image, pixels = Places([path.parent])(file.imagePath), None
    if file.imageData and not image.is_file():
        image, pixels = path / "imageData", _embedded(file.imageData, path)
    size = (file.imageWidth, file.imageHeight) if file.imageWidth and file.imageHeight else None
    return Face(image, NO_POINTS, str(path), pixels=pixels, size=size), marks


def _embedded(data: str, path: Path) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(base64.b64decode(data)), formats=FORMATS) as image:
            return np.asarray(read_image(image))
    except Exception as error:  # As in `read_image`.
        raise LmkjaxError(f"{path}: its image is gone, and `imageData` is bad: {error}") from None
