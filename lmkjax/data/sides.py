"""Making "left" the subject's left, in files that may mean the image's."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lmkjax.core import naming
from lmkjax.core.schemes import Scheme
from lmkjax.data.records import Face
from lmkjax.errors import LmkjaxError

logger = logging.getLogger(__name__)

MIN_AGREEMENT = 0.75

_TRIANGLE = naming.named(["right_eye", "left_eye", "nose"])


def scheme_of_file(faces: Sequence[Face], names: Sequence[str], path: Path) -> list[Face]:
    """Gives a file's faces the scheme of its names. The points stay in the file's order."""
    try:
        scheme = naming.named(names)
    except LmkjaxError as error:
        raise LmkjaxError(f"{path}: {error}") from None
    if faces and _means_the_images_left(faces, scheme):
        logger.info("%s: its \"left\" is the image's, so it is read as the subject's right.", path)
        scheme = naming.named([naming.other_side(name) for name in names])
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
