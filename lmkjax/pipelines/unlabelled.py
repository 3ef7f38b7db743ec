"""Getting unlabelled images ready: finding them, and cutting them apart from the held-out faces."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lmkjax.data.containers import stamp
from lmkjax.data.crops import WHOLE
from lmkjax.data.folders import Paths, as_paths
from lmkjax.data.frames import sampled_frames
from lmkjax.data.images import find_images, read_image
from lmkjax.data.labels import in_scheme
from lmkjax.data.records import Face
from lmkjax.data.shelf import shelved_faces
from lmkjax.data.splits import apart_from
from lmkjax.data.store import Crop
from lmkjax.data.video import is_video
from lmkjax.errors import LmkjaxError, listing
from lmkjax.pipelines.labelled import Labelled
from lmkjax.pipelines.run import Run
from lmkjax.storage import digest

logger = logging.getLogger(__name__)

FRAMES, MIN_FRAMES = 1000, 50
"""The frames that the videos share between them, and the least share."""


def unlabelled_images(paths: Paths | None, run: Run) -> list[Path]:
    """Returns the images under the paths, and frames of the videos. Some may be unreadable."""
    files = find_images(as_paths(paths), without=run.frames)
    images = [file for file in files if not is_video(file)]
    videos = list(filter(is_video, files))
    faults: list[LmkjaxError] = []
    for video in videos:
        try:
            images += sampled_frames(video, run.frames, max(FRAMES // len(videos), MIN_FRAMES))
        except LmkjaxError as error:
            logger.warning("Skipped %s", error)
            faults.append(error)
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
    sizes = [(stamp(path) or (0,))[0] for path in images]
    return digest(ascii([[str(path.resolve()) for path in images], sizes]).encode())


def whole_crops(images: Sequence[Path], data: Labelled) -> list[Crop]:
    """Cuts images whole, for reconstruction."""
    faults: list[LmkjaxError] = []
    missing = np.full((len(data.scheme), 2), np.nan)
    faces = [Face(path, missing, str(path)) for path in images]
    whole = data.model.model_copy(update={"crop": WHOLE})
    store = shelved_faces(faces, whole, faults, data.shelf / "unlabelled")
    return _usable(store, faults, data, "unlabelled")


def pseudo_crops(faces: Sequence[Face], data: Labelled) -> list[Crop]:
    """Cuts pseudo-labelled faces by the run's crop rule, with the run's points."""
    faults: list[LmkjaxError] = []
    faces = in_scheme(faces, data.scheme, "the student", whole=True) if faces else []
    store = shelved_faces(faces, data.model, faults, data.shelf / "kept")
    return _usable(store, faults, data, "kept")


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
