"""Reading labels: the reader for each path, and the scheme that the points follow."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lmkjax.core import naming
from lmkjax.core.schemes import CAT_9, IBUG_68, WFLW_98, Scheme, numbered
from lmkjax.data import cat, coco, kaggle, pts, sidecars, wflw
from lmkjax.data.folders import Paths, as_paths, walk
from lmkjax.data.records import Face
from lmkjax.errors import LmkjaxError, listing

logger = logging.getLogger(__name__)

MIN_SYMMETRY = 0.85

_SIDECARS = {".pts": (pts.read_points, None), ".cat": (cat.read_points, CAT_9)}
"""Formats of one face a file: how to read one, and its scheme if that is fixed."""
_LISTS = {
    ".txt": (wflw.read_faces, wflw.is_list),
    ".json": (coco.read_faces, coco.is_keypoints),
    ".csv": (kaggle.read_faces, kaggle.is_table),
}
"""Formats of many faces a file: how to read one, and how to tell one among a folder's files."""


def read_labels(paths: Paths) -> list[Face]:
    """Returns the faces of label files and folders, each face once, all in one scheme."""
    unique: dict[tuple[Path, bytes], Face] = {}
    for path in as_paths(paths):
        for face in _read(path):
            if np.isnan(face.points).all():
                logger.warning("%s: left out, as all its points are missing", face.origin)
            else:
                unique.setdefault((face.image.resolve(), face.points.tobytes()), face)
    if not unique:
        raise LmkjaxError(f"no labelled faces in {', '.join(map(str, as_paths(paths))) or 'input'}")
    return _in_one_scheme(list(unique.values()))


def choose_scheme(faces: Sequence[Face]) -> Scheme:
    """Returns the scheme that the faces' file names, or a published one, or one of numbered points.

    The count alone is not trusted: 68 points in another order would be mirrored wrongly.
    """
    if faces[0].scheme:
        return faces[0].scheme
    count = len(faces[0].points)
    for scheme in (IBUG_68, WFLW_98):
        if len(scheme) == count:
            if _symmetry(faces, scheme) > MIN_SYMMETRY:
                return scheme
            logger.warning("The %d points are not in the order of %s.", count, scheme.name)
    return numbered(count)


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


def _read(path: Path) -> list[Face]:
    if not path.exists():
        raise LmkjaxError(f"{path}: no such file or folder")
    files = list(walk(path)) if path.is_dir() else [path]
    faces = [
        face
        for suffix, reader in _SIDECARS.items()
        for face in sidecars.read_faces((f for f in files if f.suffix.lower() == suffix), *reader)
    ]
    if faces:
        return faces
    lists = [file for file in files if file.suffix.lower() in _LISTS]
    if path.is_dir():
        lists = [file for file in lists if _LISTS[file.suffix.lower()][1](file)]
    if len(lists) > 1:
        raise LmkjaxError(listing(f"{path} holds several lists of labels; name one:", lists))
    if not lists:
        raise LmkjaxError(
            f"{path}: expected .pts or .cat files beside their images, COCO keypoints (.json), "
            "Kaggle's keypoints (.csv), or a WFLW list (.txt)"
        )
    return _LISTS[lists[0].suffix.lower()][0](lists[0])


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


def _symmetry(faces: Sequence[Face], scheme: Scheme) -> float:
    """Returns how parallel the lines between mirror partners are on a typical face, from 0 to 1.

    On a symmetric subject they are parallel from any point of view.
    """
    points = np.stack([face.points @ [1, 1j] for face in faces])
    across = np.nan_to_num(points - points[:, scheme.mirror_order])
    # Squaring doubles the angles, so that opposite directions agree.
    parallel = np.abs((across**2).sum(axis=1)) / ((np.abs(across) ** 2).sum(axis=1) + 1e-12)
    return float(np.median(parallel))
