"""COCO keypoints: one JSON file for a set of images."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from lmkjax.config import describe
from lmkjax.core.schemes import Scheme, numbered
from lmkjax.data.crops import points_box
from lmkjax.data.formats.places import Places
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
    bbox: list[float] | None = None
    iscrowd: int = 0


class _Category(BaseModel):
    id: Id
    name: str = ""
    keypoints: list[Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]] | None = None


class _File(BaseModel):
    images: Annotated[list[_Image], Field(fail_fast=True)]
    annotations: Annotated[list[_Annotation], Field(fail_fast=True)]
    categories: Annotated[list[_Category], Field(fail_fast=True)] = []


def _read(path: Path) -> tuple[_File, dict[Id, str]]:
    """Returns a file's contents, and its images' names by their ids."""
    try:
        coco = _File.model_validate(read_json(path))
    except ValidationError as error:
        raise LmkjaxError(f"{path}: not COCO keypoints: {describe(error):.200}") from None
    files = {image.id: image.file_name for image in coco.images}
    if len(files) < len(coco.images):
        raise LmkjaxError(f"{path}: two of its images have the same id")
    for index, annotation in enumerate(coco.annotations):
        if annotation.image_id not in files:
            raise LmkjaxError(
                f"{path}, annotations[{index}]: no image has the id {annotation.image_id!r}"
            )
    return coco, files


def read_boxes(path: Path) -> Iterator[tuple[str, list[float]]]:
    """Yields each annotation's image and `x0, y0, x1, y1`."""
    coco, files = _read(path)
    for index, annotation in enumerate(coco.annotations):
        if not annotation.bbox or len(annotation.bbox) != 4:
            raise LmkjaxError(f"{path}, annotations[{index}]: expected a `bbox` of four numbers")
        x, y, width, height = annotation.bbox
        yield files[annotation.image_id], [x, y, x + width, y + height]


def read_faces(path: Path) -> list[Face]:
    """Reads a file. A point of visibility 0 is missing; crowds and bare boxes are left out."""
    coco, files = _read(path)
    categories: dict[Id | None, _Category] = {each.id: each for each in coco.categories}
    # `predict` writes its paths as they were given, from the current folder.
    places = Places([*_image_folders(path), Path()])

    faces = []
    kinds: dict[tuple[str, ...], str] = {}
    for index, annotation in enumerate(coco.annotations):
        origin = f"{path}, annotations[{index}]"
        if annotation.iscrowd or not annotation.keypoints:
            continue
        kind = categories.get(annotation.category_id)
        names = tuple(kind.keypoints or ()) if kind else ()
        points = _points(annotation.keypoints, len(names), origin)
        if not np.isnan(points).all():
            kinds.setdefault(names, kind.name if kind else "no category")
            faces.append(Face(places(files[annotation.image_id]), points, origin))
    if not faces:
        raise LmkjaxError(f"{path}: no annotation in it has keypoints")
    if len(kinds) > 1:
        shown = [f"{name}: {', '.join(names):.80}" for names, name in kinds.items()]
        raise LmkjaxError(listing(f"{path} mixes categories with different points:", shown))
    if skipped := len(coco.annotations) - len(faces):
        logger.info("%s: left out %d annotations that are crowds or have no points.", path, skipped)
    names = next(iter(kinds))
    unnamed = names == numbered(len(names)).points
    return faces if unnamed else scheme_of_file(faces, names, path)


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


def category_of(scheme: Scheme) -> dict[str, Any]:
    """Returns the one category of a file that lmkjax writes."""
    skeleton = (scheme.segments + 1).tolist()
    return {"id": 1, "name": scheme.name, "keypoints": scheme.points, "skeleton": skeleton}


def annotation_of(points: np.ndarray, box: np.ndarray, digits: int = 3) -> dict[str, Any]:
    """Returns a face's annotation, but for its own id and its image's."""
    known = np.isfinite(points).all(axis=1)
    pairs = zip(np.nan_to_num(points).astype(float).round(digits).tolist(), known, strict=True)
    bbox = np.concatenate([box[:2], box[2:] - box[:2]]).astype(float)
    return {
        "category_id": 1,
        "iscrowd": 0,
        "bbox": bbox.round(digits).tolist(),
        "area": round(bbox[2] * bbox[3], digits),
        "num_keypoints": int(known.sum()),
        "keypoints": [value for point, seen in pairs for value in (*point, 2 * int(seen))],
    }


def write_faces(file: IO[str], images: Mapping[str, Sequence[Face]], scheme: Scheme) -> None:
    """Writes the faces of each named image."""
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (name, faces) in enumerate(images.items(), 1):
        width, height = faces[0].size or (0, 0)
        listed.append({"id": number, "file_name": name, "width": width, "height": height})
        for face in faces:
            ids = {"id": len(annotations) + 1, "image_id": number}
            annotations.append(ids | annotation_of(face.points, points_box(face.points), 9))
    json.dump(
        {"categories": [category_of(scheme)], "images": listed, "annotations": annotations}, file
    )
