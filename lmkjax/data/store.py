"""The crop store: faces decoded once, cut out with their surroundings, and held in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from lmkjax.config import CropConfig, ModelConfig
from lmkjax.data import crops
from lmkjax.data.images import stream_images
from lmkjax.data.photos import Photo
from lmkjax.data.records import Face
from lmkjax.errors import LmkjaxError, listing
from lmkjax.progress import progress_bar
from lmkjax.storage import digest


@dataclass(frozen=True, eq=False)
class Crop:
    """One face, ready for training.

    Attributes:
        face: The record that it was made from.
        photo: What identifies its image.
        canvas: The network's input, with a border of surroundings for augmentation to show.
        points: The face's points in the canvas's pixels.
    """

    face: Face
    photo: Photo
    canvas: np.ndarray
    points: np.ndarray


def canvas_border(size: int) -> int:
    """Returns how many pixels of surroundings a canvas has on each side of the input."""
    return size // 4


def face_box(face: Face, image: Image.Image, crop: CropConfig) -> np.ndarray:
    """Returns the box that a crop rule gives a labelled face."""
    box = crops.points_box(face.points)
    if not crops.overlaps(box, image):
        raise LmkjaxError(
            f"{face.origin}: its points lie outside the {image.width}x{image.height} image"
        )
    if crop.boxes != "points":
        return crops.whole_box(image)
    if (box[2:] == box[:2]).all():
        raise LmkjaxError(f"{face.origin}: no box fits round a single point; use --boxes whole")
    return box


def stream_faces(
    faces: Sequence[Face], crop: CropConfig, faults: list[LmkjaxError]
) -> Iterator[list[tuple[Face, Image.Image, np.ndarray]]]:
    """Yields chunks of faces, each with its image and box. Each image is decoded once.

    What is wrong with the faces that are left out goes into `faults`.
    """
    by_image: dict[Path, list[Face]] = {}
    for face in faces:
        by_image.setdefault(face.image, []).append(face)
    with progress_bar("images", len(by_image)) as advance:
        for chunk in stream_images(by_image):
            sound = []
            for path, image in chunk:
                if isinstance(image, LmkjaxError):
                    faults.append(image)
                    continue
                for face in by_image[path]:
                    try:
                        sound.append((face, image, face_box(face, image, crop)))
                    except LmkjaxError as error:
                        faults.append(error)
            yield sound
            advance(len(chunk))


def refuse(faults: Sequence[LmkjaxError]) -> None:
    """Raises one error that lists all the faults of a labelled set, if it has any."""
    if faults:
        raise LmkjaxError(listing(f"cannot use {len(faults)} of the labelled images:", faults))


def cut_faces(faces: Sequence[Face], config: ModelConfig, faults: list[LmkjaxError]) -> list[Crop]:
    """Cuts out faces by a model's crop rule, and adds to `faults` those that it cannot."""
    size = config.network.input_size
    border = canvas_border(size)

    def cut(face: Face, image: Image.Image, box: np.ndarray) -> Crop:
        window = crops.window_round(box, config.crop)
        points = (crops.to_crop(face.points, window, size) + border).astype(np.float32)
        canvas = crops.cut(image, window, size, border)
        return Crop(face, Photo.of(face.image, image), canvas, points)

    return [cut(*sound) for sound in chain.from_iterable(stream_faces(faces, config.crop, faults))]


def crops_digest(store: Sequence[Crop]) -> str:
    """Returns a hash of the faces' images and points, whatever their paths."""
    return digest(*(crop.photo.digest.encode() + crop.face.points.tobytes() for crop in store))
