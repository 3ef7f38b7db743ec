"""Crops that would crowd memory: written to a file once, and then mapped.

A file's name holds a hash of all that its crops were made from, so a changed source is cut anew.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from lmkjax.config import ModelConfig
from lmkjax.data.containers import stamp
from lmkjax.data.photos import THUMBNAIL_SIDE, Photo, photo_name
from lmkjax.data.records import Face
from lmkjax.data.store import Crop, canvas_border, cut_faces
from lmkjax.errors import LmkjaxError
from lmkjax.storage import atomic_write, digest

MAX_IN_MEMORY = 256 * 10**6
"""The bytes of crops from which a set goes on the shelf."""


def shelved_faces(
    faces: Sequence[Face],
    config: ModelConfig,
    faults: list[LmkjaxError],
    place: Path,
    like: np.ndarray | None = None,
) -> list[Crop]:
    """Returns what `cut_faces` yields. A large set lies in a file whose path starts as `place`."""
    size, count = config.network.input_size, len(faces[0].points) if faces else 0
    side = size + 2 * canvas_border(size)
    fields = [
        ("canvas", np.uint8, (side, side, 3)),
        ("points", np.float32, (count, 2)),
        ("face", np.int64),
        ("size", np.int64, (2,)),
        ("thumbnail", np.int16, (THUMBNAIL_SIDE**2,)),
    ]
    record = np.dtype(fields, align=True)
    if len(faces) * record.itemsize <= MAX_IN_MEMORY:
        return list(cut_faces(faces, config, faults, like))

    settings = repr((record, config.crop, None if like is None else like.tolist()))
    file = place.with_name(f"{place.name}.{digest(settings.encode(), *map(_source, faces))}")
    with FileLock(place.with_name(f".{place.name}.lock")):
        if not file.exists():
            for stale in place.parent.glob(f"{place.name}.*"):
                stale.unlink()
            _write(file, record, faces, cut_faces(faces, config, [], like))
        records = np.asarray(np.memmap(file, record, "r") if file.stat().st_size else [])
    store = [_crop(faces, each, size) for each in records]
    # Those that could not be cut are tried again, for their messages.
    done = {crop.face for crop in store}
    return store + list(cut_faces([f for f in faces if f not in done], config, faults, like))


def _source(face: Face) -> bytes:
    pixels = digest(face.pixels.tobytes()) if face.pixels is not None else stamp(face.image)
    return digest(ascii((face.image, pixels, face.size)).encode(), face.points.tobytes()).encode()


def _write(path: Path, record: np.dtype, faces: Sequence[Face], crops: Iterator[Crop]) -> None:
    numbers = {face: number for number, face in enumerate(faces)}
    with atomic_write(path, "wb") as file:
        for crop in crops:
            photo = crop.photo
            values = (crop.canvas, crop.points, numbers[crop.face], photo.size, photo.thumbnail)
            file.write(np.array([values], record).tobytes())


def _crop(faces: Sequence[Face], record: np.void, size: int) -> Crop:
    face, (width, height) = faces[record["face"]], record["size"].tolist()
    photo = Photo(photo_name(face.image), (width, height), record["thumbnail"].copy())
    return Crop(face, photo, record["canvas"], record["points"].copy(), size)
