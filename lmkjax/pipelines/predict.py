"""Predicting for files and folders, in bounded memory."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from lmkjax.core.schemes import Scheme
from lmkjax.data.box_files import read_boxes
from lmkjax.data.folders import Paths
from lmkjax.data.images import find_images, stream_images
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Faces, Model, checked_boxes
from lmkjax.inference.model_file import load
from lmkjax.inference.writers import Prediction, writer_for
from lmkjax.progress import progress_bar
from lmkjax.report.overlays import draw_points
from lmkjax.storage import PathLike, atomic_write

logger = logging.getLogger(__name__)


@dataclass
class Tally:
    """What `predict` did: images and faces written, and why each other image was skipped."""

    images: int = 0
    faces: int = 0
    skipped: list[str] = field(default_factory=list)


def predict(
    inputs: Paths,
    *,
    out: PathLike,
    model: Model | PathLike | None = None,
    boxes: PathLike = "whole",
    overlays: PathLike | None = None,
) -> Tally:
    """Writes the points of many images to a file. Images that cannot be read are skipped.

    Args:
        inputs: Images and folders of them.
        out: A `.json` (COCO keypoints) or `.csv` file.
        model: A model or its file; by default the bundled one, of human faces.
        boxes: `whole` for one face an image, or a file of boxes: CSV, COCO JSON or labels.
        overlays: A folder for copies of the images with their points drawn.
    """
    out, write = Path(out), writer_for(Path(out))
    if not (paths := find_images(inputs)):
        raise LmkjaxError("no images to predict for")
    if boxes == "find":
        raise LmkjaxError("--boxes find: this model finds no faces; give `whole` or a file")
    if out.resolve() == Path(boxes).resolve():
        raise LmkjaxError(f"{out}: is the file of boxes, and would be overwritten")
    given = None if boxes == "whole" else read_boxes(Path(boxes), paths)
    loaded = model if isinstance(model, Model) else load(model)
    root = Path(os.path.commonpath([os.path.normpath(p.absolute().parent) for p in paths]))
    tally = Tally()

    def predictions() -> Iterator[Prediction]:
        for chunk in stream_images(paths):
            images, asked = {}, []
            for path, image in chunk:
                try:
                    if isinstance(image, LmkjaxError):
                        raise image
                    asked.append(checked_boxes(given[path] if given else "whole", image, str(path)))
                    images[path] = image
                except LmkjaxError as error:
                    logger.warning("Skipped %s", error)
                    tally.skipped.append(str(error))
            found = loaded.predict_many(list(images.values()), asked)
            for (path, image), faces in zip(images.items(), found, strict=True):
                tally.images += 1
                tally.faces += len(faces)
                if overlays:
                    name = f"{os.path.relpath(path, root)}.overlay.jpg"
                    _write_overlay(Path(overlays, name), image, faces, loaded.scheme)
                yield Prediction(path, image.size, faces)
            advance(len(chunk))
        if not tally.images:
            raise LmkjaxError(f"none of the {len(paths)} images could be used; nothing was written")

    with progress_bar("predict", len(paths)) as advance, atomic_write(out) as file:
        write(file, loaded.scheme, predictions())
    return tally


def _write_overlay(path: Path, image: Image.Image, faces: Faces, scheme: Scheme) -> None:
    for points, confidence in zip(faces.points, faces.confidence, strict=True):
        draw_points(image, points, scheme, confidence)
    with atomic_write(path, "wb") as file:
        image.save(file, "JPEG", quality=92, subsampling=0)
