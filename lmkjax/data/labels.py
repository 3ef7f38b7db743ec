"""Reading labels: the reader for each path, and the scheme that the points follow."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lmkjax.core.schemes import IBUG_68, WFLW_98, Scheme, numbered
from lmkjax.data import pts, wflw
from lmkjax.data.folders import Paths, as_paths, walk
from lmkjax.data.records import Face
from lmkjax.errors import LmkjaxError, listing

logger = logging.getLogger(__name__)

MIN_SYMMETRY = 0.85


def read_labels(paths: Paths) -> list[Face]:
    """Returns the faces of `.pts` files and folders and of WFLW lists, each face once."""
    unique: dict[tuple[Path, bytes], Face] = {}
    for path in as_paths(paths):
        for face in _read(path):
            if np.isnan(face.points).all():
                logger.warning("%s: left out, as all its points are missing", face.origin)
            else:
                unique.setdefault((face.image.resolve(), face.points.tobytes()), face)
    faces = list(unique.values())
    if not faces:
        raise LmkjaxError(f"no labelled faces in {', '.join(map(str, as_paths(paths))) or 'input'}")
    examples = {len(face.points): face.origin for face in reversed(faces)}
    if len(examples) > 1:
        kinds = [f"{count} points, as in {origin}" for count, origin in examples.items()]
        raise LmkjaxError(listing("the labels mix schemes:", kinds))
    return faces


def choose_scheme(faces: Sequence[Face]) -> Scheme:
    """Returns the published scheme that the faces follow, or else one of numbered points.

    The count alone is not trusted: 68 points in another order would be mirrored wrongly.
    """
    count = len(faces[0].points)
    for scheme in (IBUG_68, WFLW_98):
        if len(scheme) == count:
            if _symmetry(faces, scheme) > MIN_SYMMETRY:
                return scheme
            logger.warning("The %d points are not in the order of %s.", count, scheme.name)
    return numbered(count)


def check_scheme(faces: Sequence[Face], scheme: Scheme, owner: str) -> None:
    """Refuses faces that do not follow `scheme`, which is that of `owner`."""
    theirs = choose_scheme(faces)
    if theirs != scheme:
        raise LmkjaxError(f"{owner} has scheme {scheme}, but {faces[0].origin} has scheme {theirs}")


def _read(path: Path) -> list[Face]:
    if not path.exists():
        raise LmkjaxError(f"{path}: no such file or folder")
    files = list(walk(path)) if path.is_dir() else [path]
    if found := [file for file in files if file.suffix.lower() == ".pts"]:
        return pts.read_faces(found)
    if not path.is_dir() and path.suffix.lower() == ".txt":
        return wflw.read_faces(path)
    lists = list(filter(wflw.is_list, files))
    if len(lists) > 1:
        raise LmkjaxError(listing(f"{path} holds several WFLW lists; name one:", lists))
    if not lists:
        raise LmkjaxError(f"{path}: expected .pts files beside their images, or a WFLW list")
    return wflw.read_faces(lists[0])


def _symmetry(faces: Sequence[Face], scheme: Scheme) -> float:
    """Returns how parallel the lines between mirror partners are on a typical face, from 0 to 1.

    On a symmetric subject they are parallel from any point of view.
    """
    points = np.stack([face.points @ [1, 1j] for face in faces])
    across = np.nan_to_num(points - points[:, scheme.mirror_order])
    # Squaring doubles the angles, so that opposite directions agree.
    parallel = np.abs((across**2).sum(axis=1)) / ((np.abs(across) ** 2).sum(axis=1) + 1e-12)
    return float(np.median(parallel))
