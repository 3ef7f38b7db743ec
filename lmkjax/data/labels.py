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

MAX_ASYMMETRY = 0.2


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
            if _asymmetry(faces, scheme) < MAX_ASYMMETRY:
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


def _asymmetry(faces: Sequence[Face], scheme: Scheme) -> float:
    """Returns how badly a typical face fits itself with its mirror pairs swapped, from 0 to 1.

    The fit is affine, so that it allows for a face that is turned.
    """
    misfits = []
    for face in faces[:: len(faces) // 200 + 1]:
        both = np.hstack([face.points, face.points[scheme.mirror_order]])
        both = both[np.isfinite(both).all(axis=1)]
        if len(both) > 8:
            shape, swapped = np.hsplit(both - both.mean(axis=0), 2)
            misfit = swapped @ np.linalg.lstsq(swapped, shape)[0] - shape
            misfits.append(np.linalg.norm(misfit) / (np.linalg.norm(shape) + 1e-9))
    return float(np.median(misfits)) if misfits else 1.0
