"""Choosing the scheme of labels, and checking its left and right against where the points lie."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lmkjax.core import naming
from lmkjax.core.schemes import IBUG_68, WFLW_98, Scheme, numbered
from lmkjax.data.records import Face, check_count
from lmkjax.errors import LmkjaxError

logger = logging.getLogger(__name__)

MIN_SYMMETRY = 0.85
MIN_AGREEMENT = 0.75
MIDLINE_REACH = 0.25
"""How far beside the midline a point without a partner may lie, in eye distances."""

_TRIANGLE = naming.named(["right_eye", "left_eye", "nose"])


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


def _symmetry(faces: Sequence[Face], scheme: Scheme) -> float:
    """Returns how parallel the lines between mirror partners are on a typical face, from 0 to 1.

    On a symmetric subject they are parallel from any point of view.
    """
    points = np.stack([face.points @ [1, 1j] for face in faces])
    across = np.nan_to_num(points - points[:, scheme.mirror_order])
    # Squaring doubles the angles, so that opposite directions agree.
    parallel = np.abs((across**2).sum(axis=1)) / ((np.abs(across) ** 2).sum(axis=1) + 1e-12)
    return float(np.median(parallel))


def scheme_of_file(faces: Sequence[Face], names: Sequence[str], path: Path) -> list[Face]:
    """Gives a file's faces the scheme of its names. The points stay in the file's order."""
    check_count(len(names), path)
    try:
        scheme = naming.named(names)
    except LmkjaxError as error:
        raise LmkjaxError(f"{path}: {error}") from None
    if faces and _means_the_images_left(faces, scheme):
        logger.info("%s: its \"left\" is the image's, so it is read as the subject's right.", path)
        scheme = naming.named([naming.other_side(name) for name in names])
    if faces and (aside := _off_the_midline(faces, scheme)):
        logger.warning("%s: %s is on one side but has no partner, so no mirroring.", path, aside)
        scheme = replace(scheme, mirror_pairs=())
    return [replace(face, scheme=scheme) for face in faces]


def _means_the_images_left(faces: Sequence[Face], scheme: Scheme) -> bool:
    """Returns whether most faces have their "left" eye on the image's left, with the nose below.

    No face looks like that from the front or from above, however it is turned in the image.
    """
    if scheme.name != _TRIANGLE.name:
        return False
    points = np.stack([face.points for face in faces])
    triangles = naming.carry(points, naming.correspondence(scheme, _TRIANGLE)) @ [1, 1j]
    right, left, nose = triangles[np.isfinite(triangles).all(axis=1)].T
    swapped = (left.real < right.real) & (((nose - right) * (left - right).conj()).imag < 0)
    return bool(swapped.sum() > MIN_AGREEMENT * len(swapped))


def _off_the_midline(faces: Sequence[Face], scheme: Scheme) -> str | None:
    """Returns a point that mirroring would leave in place, but that keeps to one side of the eyes.

    `ear1` and `ear2` are such points. A nose is not, even if every head is turned the same way.
    """
    if not (scheme.mirror_pairs and scheme.pupils and scheme.name == _TRIANGLE.name):
        return None
    points = np.stack([face.points for face in faces]) @ [1, 1j]
    right, left = (points[:, scheme.indices(eye)] for eye in scheme.pupils)
    across = np.where(left == right, np.nan, left - right)
    offsets = ((points - (left + right) / 2) * across.conj()).real / abs(across) ** 2
    partners, nose = scheme.mirror_order, naming.meaning("nose")
    for index, (name, each) in enumerate(zip(scheme.points, offsets.T, strict=True)):
        each = each[np.isfinite(each)]
        aside = max((each > MIDLINE_REACH).sum(), (each < -MIDLINE_REACH).sum())
        alone = partners[index] == index and naming.meaning(name) != nose
        if alone and len(each) > 2 and aside > MIN_AGREEMENT * len(each):
            return name
    return None
