"""Getting unlabelled images ready: finding them, and cutting them apart from the held-out faces."""

import logging
from collections.abc import Sequence
from pathlib import Path

from lmkjax.data.folders import Paths, as_paths
from lmkjax.data.images import find_images, read_image
from lmkjax.data.labels import in_scheme
from lmkjax.data.records import Face
from lmkjax.data.splits import apart_from
from lmkjax.data.store import Crop, cut_faces, cut_images
from lmkjax.errors import LmkjaxError, listing
from lmkjax.pipelines.labelled import Labelled
from lmkjax.storage import digest

logger = logging.getLogger(__name__)


def unlabelled_images(paths: Paths | None) -> list[Path]:
    """Returns the images under the paths. A few may be unreadable, but not all."""
    images = find_images(as_paths(paths))
    faults = []
    for path in images:
        try:
            read_image(path)
            return images
        except LmkjaxError as error:
            faults.append(error)
    if faults:
        raise LmkjaxError(f"none of the unlabelled images can be read, such as {faults[0]}")
    return images


def images_digest(images: Sequence[Path]) -> str:
    """Returns a hash of the files' places and sizes."""
    sizes = [path.stat().st_size if path.exists() else 0 for path in images]
    return digest(ascii([[str(path.resolve()) for path in images], sizes]).encode())


def whole_crops(images: Sequence[Path], data: Labelled) -> list[Crop]:
    """Cuts images whole, for reconstruction."""
    faults: list[LmkjaxError] = []
    store = cut_images(images, data.model.network.input_size, len(data.scheme), faults)
    return _usable(store, faults, data, "unlabelled")


def pseudo_crops(faces: Sequence[Face], data: Labelled) -> list[Crop]:
    """Cuts pseudo-labelled faces by the run's crop rule, with the run's points."""
    faults: list[LmkjaxError] = []
    faces = in_scheme(faces, data.scheme, "the student", whole=True) if faces else []
    return _usable(cut_faces(faces, data.model, faults), faults, data, "kept")


def _usable(store: list[Crop], faults: list[LmkjaxError], data: Labelled, kind: str) -> list[Crop]:
    if faults and not store:
        raise LmkjaxError(
            f"none of the {len(faults)} {kind} images can be used, such as {faults[0]}"
        )
    if faults:
        logger.warning("%s", listing(f"Skipped {len(faults)} of the {kind} images:", faults))
    apart = apart_from(store, data.held_out)
    if twins := len(store) - len(apart):
        logger.info("Left out %d unlabelled images that show held-out photos.", twins)
    return apart
