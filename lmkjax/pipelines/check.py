"""Checking labels and images before training, and drawing them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from lmkjax.core.schemes import Scheme
from lmkjax.data import audit, containers, crops, video
from lmkjax.data.folders import Paths, as_paths
from lmkjax.data.images import find_images, is_image, read_image, stream_images
from lmkjax.data.labels import read_labels
from lmkjax.data.photos import Photo
from lmkjax.data.sides import choose_scheme
from lmkjax.data.store import stream_faces
from lmkjax.errors import LmkjaxError, NoLabelsError, SeveralSetsError
from lmkjax.report.overlays import portrait
from lmkjax.report.sheet import SIDE, Cell, contact_sheet
from lmkjax.storage import PathLike, atomic_write, digest

SHEET = "lmkjax-check.jpg"
CELLS, MIN_CELLS = 48, 4
"""The pictures that the paths share on the sheet, and the least share."""
_SOFTWARE, _MAKER = ExifTags.Base.Software, "lmkjax check"
"""The tag by which a sheet is told from a user's image."""


@dataclass
class Checked:
    """What was found under one path.

    Attributes:
        path: The path.
        images: How many images can be read.
        frames: How many frames of video can.
        faces: How many labelled faces can be used.
        scheme: Their scheme, if there are labels.
        missing: How many of the faces lack each point that any lacks.
        faults: What cannot be used. In labels, any of these stops `fit`.
        duplicates: Faces, or unlabelled images, that repeat others.
        odd: Faces that are far from the mean shape, the furthest first.
    """

    path: Path
    images: int = 0
    frames: int = 0
    faces: int = 0
    scheme: Scheme | None = None
    missing: dict[str, int] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    duplicates: list[str] = field(default_factory=list)
    odd: list[str] = field(default_factory=list)


def check(paths: Paths, *, out: PathLike = SHEET) -> tuple[list[Checked], Path | None]:
    """Checks each path of labels, or else of images. Returns that, and the sheet if it drew one.

    Args:
        paths: Labels as for `fit`, or unlabelled images, zips and videos.
        out: The `.jpg` or `.png` file for the contact sheet.
    """
    sheet, given = Path(out), as_paths(paths)
    if not (kind := {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}.get(sheet.suffix.lower())):
        raise LmkjaxError(f"{sheet}: the contact sheet is written as .jpg or .png")
    if sheet.exists() and not _is_sheet(sheet):
        raise LmkjaxError(f"{sheet}: would be overwritten; give another --out")
    cells: list[Cell] = []
    count = max(CELLS // max(len(given), 1), MIN_CELLS)
    results = [result for path in given for result in _check(path, count, cells)]
    if not cells:
        return results, None
    with atomic_write(sheet, "wb") as file:
        exif = Image.Exif()
        exif[_SOFTWARE] = _MAKER
        contact_sheet(cells[: 4 * CELLS]).save(file, kind, quality=90, exif=exif)
    return results, sheet


def _is_sheet(path: Path) -> bool:
    try:
        return read_image(path).getexif().get(_SOFTWARE) == _MAKER
    except LmkjaxError:
        return False


def _check(path: Path, count: int, cells: list[Cell]) -> Iterator[Checked]:
    result = Checked(path)
    try:
        try:
            _check_labels(result, count, cells)
        except NoLabelsError:
            kinds = (Path.is_dir, containers.is_container, is_image, video.is_video)
            if not any(kind(path) for kind in kinds):
                raise
            _check_images(result, count, cells)
    except SeveralSetsError as error:
        for each in error.sets:
            yield from _check(each, max(count // len(error.sets), MIN_CELLS), cells)
        return
    except LmkjaxError as error:
        result.faults.append(str(error))
    yield result


def _spread(length: int, count: int) -> list[int]:
    return list(np.linspace(0, length - 1, min(length, count), dtype=int).tolist())


def _check_labels(result: Checked, count: int, cells: list[Cell]) -> None:
    labelled, faults = read_labels(result.path), list[LmkjaxError]()
    scheme = result.scheme = choose_scheme(labelled)
    stream = chain.from_iterable(stream_faces(labelled, crops.WHOLE, faults))
    photos = {face: Photo.of(face.image, image) for face, image, _ in stream}
    result.faults += map(str, faults)
    if not (faces := list(photos)):
        return
    result.faces, result.images = len(faces), len({face.image for face in faces})
    gaps = np.isnan([face.points[:, 0] for face in faces]).sum(axis=0).tolist()
    result.missing = {name: gap for name, gap in zip(scheme.points, gaps, strict=True) if gap}
    odd, twice = audit.odd_shapes(faces, scheme), audit.duplicates(faces, list(photos.values()))
    result.odd, result.duplicates = ([each.text for each in found] for found in (odd, twice))

    doubted = [each.face for each in odd + twice]
    shown = list(dict.fromkeys(doubted[: count // 2] + _spread(len(faces), count)))[:count]
    for index in shown:
        face = faces[index]
        image = read_image(face.image if face.pixels is None else face.pixels)
        picture = portrait(image, face.points, scheme, SIDE)
        cells.append(Cell(picture, face.image.name, index in doubted))
    audit.check_pairs(faces, scheme)


def _check_images(result: Checked, count: int, cells: list[Cell]) -> None:
    files = find_images(result.path)
    images = [file for file in files if not video.is_video(file)]
    shown, first = {images[index] for index in _spread(len(images), count)}, dict[str, Path]()
    for path, image in chain.from_iterable(stream_images(images)):
        if isinstance(image, LmkjaxError):
            result.faults.append(str(image))
            continue
        result.images += 1
        if (original := first.setdefault(digest(image.tobytes()), path)) != path:
            result.duplicates.append(f"{path} repeats {original}")
        if path in shown:
            cells.append(Cell(ImageOps.contain(image, (SIDE, SIDE)), path.name))
    _check_videos(result, list(filter(video.is_video, files)), cells)


def _check_videos(result: Checked, videos: Sequence[Path], cells: list[Cell]) -> None:
    for path in videos:
        broken: list[int] = []
        try:
            for index, frame in enumerate(video.read_frames(path, broken)):
                result.frames += 1
                if not index:
                    cells.append(Cell(ImageOps.contain(frame.image(), (SIDE, SIDE)), path.name))
        except LmkjaxError as error:
            result.faults.append(str(error))
        if broken:
            result.faults.append(video.describe_broken(path, broken))
