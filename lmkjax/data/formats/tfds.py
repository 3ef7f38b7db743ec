"""The points of the TensorFlow Datasets that have them."""

from pathlib import Path
from typing import Any

import numpy as np

from lmkjax.core import naming
from lmkjax.data import tfds
from lmkjax.data.records import Face
from lmkjax.errors import NoLabelsError

_IN_SHARES = ("landmarks_2d", "landmarks_68_3d_xy_normalized")
"""The 68 points of `the300w_lp` and of `aflw2k3d`: MATLAB's pixels, from 1, over the side."""
_SIDE = 450
_CELEB_A = {
    "lefteye": "right_eye",
    "righteye": "left_eye",
    "nose": "nose",
    "leftmouth": "right_mouth_corner",
    "rightmouth": "left_mouth_corner",
}
"""Its points are in whole pixels, and its "left" is the image's."""
_FIVE = naming.named(list(_CELEB_A.values()))


def read_faces(path: Path) -> list[Face]:
    """Reads a `tfds:` name, or a data set's folder."""
    return [
        _face(dataset.folder / name, dataset.features(name), path)
        for dataset, name in tfds.records(path)
    ]


def _face(image: Path, features: Any, path: Path) -> Face:
    for key in _IN_SHARES:
        if key in features:
            shares = np.reshape(features[key].float_list.value, (-1, 2))
            return Face(image, shares * _SIDE - 1, str(image))
    keys = [f"landmarks/{name}_{axis}" for name in _CELEB_A for axis in "xy"]
    if not all(key in features for key in keys):
        raise NoLabelsError(
            f"{path}: has no landmarks as celeb_a, the300w_lp or aflw2k3d do; use --unlabelled"
        )
    points = np.array([features[key].int64_list.value[0] for key in keys], float)
    return Face(image, points.reshape(-1, 2), str(image), _FIVE)
