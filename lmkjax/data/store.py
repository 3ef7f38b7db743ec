"""The crop store: faces decoded once, and cut out with their surroundings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, starmap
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
        size: The side of the input.
    """

    face: Face
    photo: Photo
    canvas: np.ndarray
    points: np.ndarray
    size: int


def canvas_border(size: int) -> int:
    """Returns how many pixels of surroundings a canvas has on each side of the input."""
    return size // 4


def face_box(face: Face, image: Image.Image, crop: CropConfig) -> np.ndarray:
    """Returns the box that a crop rule gives a face. One without points gets its whole image."""
    if np.isnan(face.points).all():
        return crops.whole_box(image)
    face.check_size(image.size)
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
    held = {face.image: face.pixels for face in faces if face.pixels is not None}
    with progress_bar("images", len(by_image)) as advance:
        for chunk in stream_images(by_image, lambda path: held.get(path, path)):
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


def cut_faces(
    faces: Sequence[Face],
    config: ModelConfig,
    faults: list[LmkjaxError],
    like: np.ndarray | None = None,
) -> Iterator[Crop]:
    """Cuts out faces by a model's crop rule, and adds to `faults` those that it cannot.

    Given `like`, a shape in a crop's pixels, the faces are framed as that is instead.
    """
    size = config.network.input_size

    def cut(face: Face, image: Image.Image, box: np.ndarray) -> Crop:
        window = None if like is None else crops.window_like(face.points, like, size)
        window = crops.window_round(box, config.crop) if window is None else window
        return _crop(face, image, window, size)

    return starmap(cut, chain.from_iterable(stream_faces(faces, config.crop, faults)))


def _crop(face: Face, image: Image.Image, window: np.ndarray, size: int) -> Crop:
    border = canvas_border(size)
    points = (crops.to_crop(face.points, window, size) + border).astype(np.float32)
    canvas = crops.cut(image, window, size, border)
    return Crop(face, Photo.of(face.image, image), canvas, points, size)


def mean_shape(store: Sequence[Crop], size: int) -> np.ndarray:
    """Returns the faces' mean points in a crop. One that is never labelled is central."""
    points = np.ma.masked_invalid([crop.points for crop in store])
    return np.asarray(points.mean(axis=0).filled(points.mean()), np.float32) - canvas_border(size)


def crops_digest(store: Sequence[Crop]) -> str:
    """Returns a hash of the faces' images and points, whatever their paths."""
    return digest(*(crop.photo.digest.encode() + crop.face.points.tobytes() for crop in store))
