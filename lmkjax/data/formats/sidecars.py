"""Label files of one face each, which lie beside their images and are named after them."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np

from lmkjax.core.schemes import Scheme
from lmkjax.data.images import is_image
from lmkjax.data.records import Face
from lmkjax.errors import LmkjaxError, each_or_all_faults


def read_faces(
    files: Iterable[Path], read_points: Callable[[Path], np.ndarray], scheme: Scheme | None = None
) -> list[Face]:
    """Reads label files, or lists every one that cannot be read.

    The image of `a.pts` or `a.jpg.pts` is `a.jpg` (or `.png`, and so on). Where `a_2.pts` has no
    image of its own, it is a further face of `a.jpg`.
    """

    @cache
    def images_in(folder: Path) -> dict[str, list[Path]]:
        by_name: dict[str, list[Path]] = {}
        for image in filter(is_image, sorted(folder.iterdir())):
            for name in (image.stem, image.name):
                by_name.setdefault(name, []).append(image)
        return by_name

    def image_of(file: Path) -> Path:
        images = images_in(file.parent)
        found = images.get(file.stem) or images.get(re.sub(r"_\d+$", "", file.stem))
        if not found:
            raise LmkjaxError(f"{file}: no image of that name beside it")
        if len(found) > 1:
            names = " and ".join(image.name for image in found)
            raise LmkjaxError(f"{file}: fits both {names}; rename it {found[0].name}{file.suffix}")
        return found[0]

    def face(file: Path) -> Face:
        return Face(image_of(file), read_points(file), str(file), scheme)

    return each_or_all_faults(face, files, "label files")
