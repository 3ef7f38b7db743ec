"""Writing labels in another format."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from PIL import Image

from lmkjax.data import containers
from lmkjax.data.folders import Paths
from lmkjax.data.formats import coco, deeplabcut, dlib, pts
from lmkjax.data.formats.places import name_from
from lmkjax.data.images import image_size
from lmkjax.data.labels import read_labels
from lmkjax.data.records import Face
from lmkjax.data.sides import choose_scheme
from lmkjax.errors import LmkjaxError, each_or_all_faults
from lmkjax.storage import PathLike, atomic_write

_WRITERS = {".json": coco.write_faces, ".xml": dlib.write_faces, ".csv": deeplabcut.write_faces}


def convert(labels: Paths, out: PathLike) -> int:
    """Writes labels anew, with every point and gap, and returns the count of faces.

    Args:
        labels: Labels of any format.
        out: A new `.json` (COCO), `.xml` (dlib) or `.csv` (DeepLabCut) file, which refers to the
            images where they are, or a new folder for `.pts` files and copies of their images.
    """
    out = Path(out)
    suffix = out.suffix.lower()
    if suffix not in (*_WRITERS, "", ".pts") and not out.is_dir():
        raise LmkjaxError(f"{out}: give a .json, .xml or .csv file, or a folder for .pts files")
    _refuse_taken(out)
    faces = read_labels(labels)
    by_image: dict[Path, list[Face]] = {}
    for face in faces:
        by_image.setdefault(face.image, []).append(face)
    groups = each_or_all_faults(_with_size, by_image.values(), "labelled images")
    if suffix not in _WRITERS:
        _write_pts(groups, out)
        return len(faces)

    # Other tools need files, so images that lie in a table or a data set get a folder.
    folder, named = out.with_name(f"{out.stem}-images"), {}
    if not all(image.is_file() for image in by_image):
        _refuse_taken(folder)
    for stem, group in zip(_stems(groups), groups, strict=True):
        image = group[0].image if group[0].image.is_file() else _copy(group[0], folder, stem)
        named[name_from(out.parent, image)] = group
    with atomic_write(out) as file:
        _WRITERS[suffix](file, named, choose_scheme(faces))
    return len(faces)


def _refuse_taken(path: Path) -> None:
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise LmkjaxError(f"{path}: exists already, and would be overwritten; give a new name")


def _with_size(faces: list[Face]) -> list[Face]:
    pixels = faces[0].pixels
    size = image_size(faces[0].image) if pixels is None else (pixels.shape[1], pixels.shape[0])
    faces[0].check_size(size)
    return [replace(face, size=size) for face in faces]


def _stems(groups: Sequence[Sequence[Face]]) -> list[str]:
    """Returns a name for each image that is its own in one folder, with `_2` and so on after it."""
    taken: set[str] = set()
    numbers, stems = count(2), []
    for group in groups:
        stem = group[0].image.stem
        while taken & (names := {name.casefold() for name in _face_names(stem, len(group))}):
            stem = f"{group[0].image.stem}-{next(numbers)}"
        taken |= names
        stems.append(stem)
    return stems


def _face_names(stem: str, faces: int) -> list[str]:
    return [stem, *(f"{stem}_{number}" for number in range(2, faces + 1))]


def _copy(face: Face, folder: Path, stem: str) -> Path:
    copy = folder / (stem + (face.image.suffix if face.pixels is None else ".png"))
    with atomic_write(copy, "wb") as file:
        if face.pixels is None:
            source = containers.readable(face.image)
            file.write(source.read_bytes() if isinstance(source, Path) else source.read())
        else:
            Image.fromarray(face.pixels).save(file, "PNG")
    return copy


def _write_pts(groups: Sequence[Sequence[Face]], out: Path) -> None:
    alone = out.suffix.lower() == ".pts" and sum(map(len, groups)) == 1
    if alone:
        # The image of `a.pts` is the one of its name beside it.
        face = groups[0][0]
        beside = out.with_suffix(face.image.suffix if face.pixels is None else ".png")
        if beside.resolve() != face.image.resolve():
            _refuse_taken(beside)
            _copy(face, out.parent, out.stem)
        return pts.write_points(out, face.points)
    for stem, group in zip(_stems(groups), groups, strict=True):
        _copy(group[0], out, stem)
        for name, face in zip(_face_names(stem, len(group)), group, strict=True):
            pts.write_points(out / f"{name}.pts", face.points)
