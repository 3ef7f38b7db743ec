"""COCO keypoints: one JSON file for a set of images."""

import logging
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from lmkjax.config import describe
from lmkjax.data.records import MAX_COORDINATE, Face, as_points
from lmkjax.data.sides import scheme_of_file
from lmkjax.errors import LmkjaxError, listing
from lmkjax.storage import read_json

logger = logging.getLogger(__name__)

Id = int | str


class _Image(BaseModel):
    id: Id
    file_name: str


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id | None = None
    keypoints: list[float | None] | None = None
    iscrowd: int = 0


class _Category(BaseModel):
    id: Id
    name: str = ""
    keypoints: list[Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]] | None = None


class _File(BaseModel):
    images: Annotated[list[_Image], Field(fail_fast=True)]
    annotations: Annotated[list[_Annotation], Field(fail_fast=True)]
    categories: Annotated[list[_Category], Field(fail_fast=True)] = []


def is_keypoints(path: Path) -> bool:
    """Returns whether a JSON file mentions keypoints."""
    return b'"keypoints"' in path.read_bytes()


def read_faces(path: Path) -> list[Face]:
    """Reads a file. A point of visibility 0 is missing; crowds and bare boxes are left out."""
    try:
        coco = _File.model_validate(read_json(path))
    except ValidationError as error:
        raise LmkjaxError(f"{path}: not COCO keypoints: {describe(error):.200}") from None
    files = {image.id: image.file_name.replace("\\", "/") for image in coco.images}
    if len(files) < len(coco.images):
        raise LmkjaxError(f"{path}: two of its images have the same id")
    categories: dict[Id | None, _Category] = {each.id: each for each in coco.categories}
    folders = _image_folders(path)

    faces = []
    kinds: dict[tuple[str, ...], str] = {}
    for index, annotation in enumerate(coco.annotations):
        origin = f"{path}, annotations[{index}]"
        if annotation.iscrowd or not annotation.keypoints:
            continue
        if annotation.image_id not in files:
            raise LmkjaxError(f"{origin}: no image has the id {annotation.image_id!r}")
        category = categories.get(annotation.category_id)
        names = tuple(category.keypoints or ()) if category else ()
        points = _points(annotation.keypoints, len(names), origin)
        if not np.isnan(points).all():
            kinds.setdefault(names, category.name if category else "no category")
            faces.append(Face(_find(files[annotation.image_id], folders), points, origin))
    if not faces:
        raise LmkjaxError(f"{path}: no annotation in it has keypoints")
    if len(kinds) > 1:
        shown = [f"{kind}: {', '.join(names):.80}" for names, kind in kinds.items()]
        raise LmkjaxError(listing(f"{path} mixes categories with different points:", shown))
    if skipped := len(coco.annotations) - len(faces):
        logger.info("%s: left out %d annotations that are crowds or have no points.", path, skipped)
    names = next(iter(kinds))
    return scheme_of_file(faces, names, path) if names else faces


def _points(keypoints: list[float | None], count: int, origin: str) -> np.ndarray:
    values = np.array(keypoints, float)
    if len(values) != 3 * (count or len(values) // 3):
        raise LmkjaxError(
            f"{origin}: {len(values)} numbers, but each of its {f'{count} ' if count else ''}"
            "points needs x, y and visibility"
        )
    values = values.reshape(-1, 3)
    points = np.where(values[:, 2:] > 0, values[:, :2], np.nan)
    if (abs(points) > MAX_COORDINATE).any():
        raise LmkjaxError(f"{origin}: {np.nanmax(abs(points)):g} is not a coordinate")
    return as_points(points.ravel().tolist())


def _image_folders(path: Path) -> list[Path]:
    """Returns where tools put the images: by the file, or by its `annotations` folder."""
    here = path.absolute().parent
    # `person_keypoints_val2017.json` goes with `val2017` or `images/val2017`.
    split = path.stem.rpartition("_")[2]
    roots = [here, here.parent] if here.name.lower().startswith("annotation") else [here]
    names = ("", split, f"images/{split}", "images", "data")
    return [root / name for root in roots for name in names if (root / name).is_dir()]


def _find(name: str, folders: list[Path]) -> Path:
    # `predict` writes its paths as they were given, from the current folder.
    places = [*(folder / name for folder in folders), Path(name)]
    return next(filter(Path.is_file, places), places[0])
