"""Reading labels into one scheme, and carrying them to another."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from lmkjax.core import naming
from lmkjax.core.schemes import Scheme
from lmkjax.data.folders import Paths, as_paths
from lmkjax.data.formats.choice import LABELME, format_of, read_path
from lmkjax.data.records import Face, check_count
from lmkjax.data.sides import choose_scheme
from lmkjax.errors import LmkjaxError, listing

logger = logging.getLogger(__name__)


def read_labels(paths: Paths) -> list[Face]:
    """Returns the faces of label files and folders, each face once, all in one scheme."""
    unique: dict[tuple[Path, bytes], Face] = {}
    for face in _read(as_paths(paths)):
        check_count(len(face.points), face.origin)
        if np.isnan(face.points).all():
            logger.warning("%s: left out, as all its points are missing", face.origin)
        else:
            unique.setdefault((face.image.resolve(), face.points.tobytes()), face)
    if not unique:
        raise LmkjaxError(f"no labelled faces in {', '.join(map(str, as_paths(paths))) or 'input'}")
    return _in_one_scheme(list(unique.values()))


def in_scheme(faces: Sequence[Face], scheme: Scheme, owner: str, *, whole: bool) -> list[Face]:
    """Carries faces by name to the scheme of `owner`. They must have a point of it, or all."""
    weights = naming.correspondence(choose_scheme(faces), scheme)
    given = weights.any(axis=1)
    if not (given.all() if whole else given.any()):
        raise mismatch(owner, scheme, faces)
    return _carried(faces, scheme, weights)


def mismatch(owner: str, scheme: Scheme, faces: Sequence[Face]) -> LmkjaxError:
    """Returns the error for faces that do not follow the scheme of `owner`."""
    theirs = choose_scheme(faces)
    shared = " ".join(naming.common_names(theirs, scheme))
    cure = f"for the points of both, give --points {shared}" if shared else "they share no names"
    return LmkjaxError(
        f"{owner} has scheme {scheme}, but {faces[0].origin} has scheme {theirs}; {cure}"
    )


def with_points(faces: Sequence[Face], names: Sequence[str] | None) -> list[Face]:
    """Returns faces with the named points alone, or with all if there are no names."""
    if not (names and faces):
        return list(faces)
    try:
        return _carried(faces, *naming.select(choose_scheme(faces), names))
    except LmkjaxError as error:
        raise LmkjaxError(f"--points, for {faces[0].origin}: {error}") from None


def _carried(faces: Sequence[Face], scheme: Scheme, weights: np.ndarray) -> list[Face]:
    carried = (replace(f, points=naming.carry(f.points, weights), scheme=scheme) for f in faces)
    if not (kept := [face for face in carried if not np.isnan(face.points).all()]):
        raise LmkjaxError(f"{faces[0].origin}: no face has any of {', '.join(scheme.points):.200}")
    return kept


def _read(paths: Sequence[Path]) -> Iterator[Face]:
    """Yields the paths' faces. labelme's files are read as one set, as each has only some names."""

    def is_labelme(path: Path) -> bool:
        return (
            path.suffix.lower() in LABELME.suffixes
            and path.is_file()
            and format_of(path) is LABELME
        )

    for together, group in groupby(paths, is_labelme):
        files = list(group)
        yield from LABELME.read(files) if together else chain(*map(read_path, files))


def _in_one_scheme(faces: list[Face]) -> list[Face]:
    """Puts faces in the scheme of the first. The others may differ in order and spelling alone."""
    kinds: dict[tuple[int, Scheme | None], list[Face]] = {}
    for face in faces:
        kinds.setdefault((len(face.points), face.scheme), []).append(face)
    groups = [(choose_scheme(group), group) for group in kinds.values()]
    scheme = groups[0][0]
    if not all(len(other) == len(scheme) and naming.covers(other, scheme) for other, _ in groups):
        shown = [
            f"{len(other)} points, as in {group[0].origin} ({', '.join(other.points):.60})"
            for other, group in groups
        ]
        raise LmkjaxError(listing("the labels mix schemes:", shown))
    return [
        face
        for other, group in groups
        for face in _carried(group, scheme, naming.correspondence(other, scheme))
    ]
