"""Choosing the reader for a path, by its name and its contents."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lmkjax.core.schemes import CAT_9
from lmkjax.data import containers
from lmkjax.data.folders import walk
from lmkjax.data.formats import (
    cat,
    coco,
    cvat,
    deeplabcut,
    dlib,
    kaggle,
    labelme,
    pts,
    sidecars,
    tfds,
    wflw,
    yolo,
)
from lmkjax.data.records import Face
from lmkjax.errors import LmkjaxError, NoLabelsError, SeveralSetsError, listing
from lmkjax.storage import check_size

Reader = Callable[[Sequence[Path]], list[Face]]

HEAD_BYTES = 2**16
_PLAIN = bytes(range(256)).lower().replace(b"\r", b"\n")
"""Translates bytes to lower case, with one kind of line end."""


class Format(NamedTuple):
    """A format of labels.

    Attributes:
        name: What messages call it.
        suffixes: How its files' names end.
        sign: A pattern that its files hold, in lower case, near the start unless `anywhere`.
        read: Returns the faces of some files.
        spread: Whether one set of labels is spread over many files.
    """

    name: str
    suffixes: tuple[str, ...]
    sign: bytes
    read: Reader
    spread: bool = False
    anywhere: bool = False


def _one_by_one(read: Callable[[Path], list[Face]]) -> Reader:
    return lambda files: [face for file in files for face in read(file)]


PTS = Format("pts", (".pts",), b"", lambda x: sidecars.read_faces(x, pts.read_points), True)
CAT = Format("cat", (".cat",), b"", lambda x: sidecars.read_faces(x, cat.read_points, CAT_9), True)
LABELME = Format("labelme", (".json",), rb'"(shapes|imagedata)"\s*:', labelme.read_faces, True)
COCO = Format("COCO", (".json",), b'"keypoints"', _one_by_one(coco.read_faces), anywhere=True)
DEEPLABCUT = Format(
    "DeepLabCut", (".csv",), rb"(?m)^\W{0,8}bodyparts\b", deeplabcut.read_faces, True
)
YOLO = Format("YOLO pose", yolo.SUFFIXES, b"kpt_shape", _one_by_one(yolo.read_faces))
FORMATS = (
    *(PTS, CAT, LABELME, COCO, DEEPLABCUT, YOLO),
    Format("Kaggle", (".csv",), rb"\A(?!.*_confidence).*_x", _one_by_one(kaggle.read_faces)),
    Format("CVAT", (".xml",), b"<annotations", _one_by_one(cvat.read_faces)),
    Format("dlib", (".xml",), b"<dataset", _one_by_one(dlib.read_faces)),
    Format(
        "WFLW",
        (".txt",),
        rb"\A\W*(?:[-\d.,e]+[ \t]+){206}\S*[a-df-z]",
        _one_by_one(wflw.read_faces),
    ),
)
"""A file is of the first format that fits it. If none does, the last of its suffix says why not."""


def _holds(path: Path, sign: bytes, anywhere: bool = False) -> bool:
    if anywhere:
        check_size(path)
    with path.open("rb") as file:
        text = file.read(-1 if anywhere else HEAD_BYTES)
    # Without its zeros a file in UTF-16 is recognised too, and so is told to be saved as UTF-8.
    return bool(re.search(sign, text.translate(_PLAIN, b"\0")))


def _by_suffix(path: Path) -> list[Format]:
    return [each for each in FORMATS if path.suffix.lower() in each.suffixes]


def format_of(file: Path) -> Format | None:
    """Returns the format whose suffix and sign a file has."""
    fitting = (x for x in _by_suffix(file) if not x.sign or _holds(file, x.sign, x.anywhere))
    return next(fitting, None)


def read_path(path: Path) -> list[Face]:
    """Returns the faces of a file, a folder or a data set."""
    if path.suffix.lower() == ".zip":
        raise NoLabelsError(
            f"{path}: labels are not read from a zip; unpack it, and give the folder"
        )
    if containers.is_container(path):
        return tfds.read_faces(path)
    if not path.exists():
        raise LmkjaxError(f"{path}: no such file or folder")
    if path.is_dir():
        return _read_folder(path)
    if path.name == "config.yaml" and (path.parent / deeplabcut.FOLDER).is_dir():
        return _read_folder(path.parent / deeplabcut.FOLDER)
    kind = format_of(path)
    if not kind and path.suffix.lower() == ".txt" and (settings := _yolo_settings(path)):
        return yolo.read_faces(settings, path)
    if not (kind := kind or next(reversed(_by_suffix(path)), None)):
        raise _no_labels(path, [path])
    return kind.read([path])


def _read_folder(folder: Path) -> list[Face]:
    files = list(walk(folder))
    for kind in (PTS, CAT):
        if own := [file for file in files if file.suffix.lower() in kind.suffixes]:
            return kind.read(own)
    found: dict[Format, list[Path]] = {}
    for file in files:
        if (fitting := format_of(file)) and not _is_guessed(file, fitting):
            found.setdefault(fitting, []).append(file)
    if not found:
        if settings := _yolo_settings(folder):
            return yolo.read_faces(settings, folder)
        raise _no_labels(folder, files)
    (kind, own), *others = found.items()
    # Roboflow gives the file of every split one name.
    if others or not (kind.spread or all(f.name.startswith("_annotations") for f in own[1:])):
        sets = [
            one
            for each, own in found.items()
            for one in (_common_folder(own, folder) if each.spread else own)
        ]
        message = listing(f"{folder} holds several lists of labels; name one:", sets)
        raise SeveralSetsError(message, sets)
    return kind.read(own)


def _common_folder(files: list[Path], under: Path) -> list[Path]:
    """Returns the subfolder that holds all the files, or else the files."""
    common = Path(os.path.commonpath(files))
    return files if common == under else [common]


def _is_guessed(file: Path, kind: Format) -> bool:
    """Returns whether a file holds a model's answers, which count as labels only if named."""
    if kind is DEEPLABCUT:
        return file.name.lower().startswith("machinelabels") or _holds(file, rb"\blikelihood\b")
    return (
        kind is COCO and file.name == "label_next.json" and (file.parent / "recipe.json").exists()
    )


def _yolo_settings(part: Path) -> Path | None:
    """Returns the YAML file of the YOLO data set that a file or folder is part of."""
    above = (folder for folder in part.absolute().parents[:3])
    files = (f for folder in above for suffix in YOLO.suffixes for f in folder.glob(f"*{suffix}"))
    named = {"labels", "images"} & {*part.absolute().parts[-3:]} or (part / "labels").is_dir()
    return next((file for file in files if format_of(file)), None) if named else None


def _no_labels(path: Path, files: Sequence[Path]) -> NoLabelsError:
    if any(file.name.startswith("CollectedData") for file in files):
        return NoLabelsError(f"{path}: DeepLabCut's labels are read from its .csv files, not .h5")
    names = ", ".join(each.name for each in FORMATS)
    return NoLabelsError(f"{path}: no labels in it; expected one of the formats {names}")
