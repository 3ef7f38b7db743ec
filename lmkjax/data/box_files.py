"""Files of boxes for `predict`: CSV, COCO JSON, dlib XML, or the boxes round labels' points."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lmkjax.data.crops import points_box
from lmkjax.data.formats import coco, dlib
from lmkjax.data.formats.choice import format_of
from lmkjax.data.labels import read_labels
from lmkjax.data.records import parse_numbers
from lmkjax.data.tables import read_table
from lmkjax.errors import LmkjaxError

CSV_COLUMNS = ("image", "x0", "y0", "x1", "y1")

_WITHOUT_BOXES = ("DeepLabCut", "CVAT", "labelme")

Entry = tuple[str, Sequence[float]]


def read_boxes(path: Path, images: Sequence[Path]) -> dict[Path, np.ndarray]:
    """Returns each image's `[N, 4]` boxes, in the file's order.

    The file may name an image by a path from its own folder, from the current one, or by the end
    of its path, so long as that fits one image alone.
    """
    by_place = {image.resolve(): image for image in images}
    by_name: dict[str, list[Path]] = {}
    for image in images:
        by_name.setdefault(image.name, []).append(image)

    def named(name: str) -> Path | None:
        given = Path(name.replace("\\", "/"))
        for place in (path.parent / given, given):
            if image := by_place.get(place.resolve()):
                return image
        ending = given.parts
        fits = [
            i for i in by_name.get(given.name, ()) if i.absolute().parts[-len(ending) :] == ending
        ]
        if len(fits) > 1:
            raise LmkjaxError(f"{path}: {name} fits {fits[0]} and {fits[1]}; give more of its path")
        return fits[0] if fits else None

    readers = {".csv": _read_csv, ".json": coco.read_boxes, ".xml": _read_dlib}
    reader = readers.get(path.suffix.lower(), _read_labels)
    if path.is_file() and (kind := format_of(path)) and kind.name in _WITHOUT_BOXES:
        reader = _read_labels
    boxes: dict[Path, list[Sequence[float]]] = {image: [] for image in images}
    for name, box in reader(path):
        if found := named(name):
            boxes[found].append(box)
    if not any(boxes.values()):
        raise LmkjaxError(f"{path}: has no box for any of the images, such as {images[0]}")
    return {image: np.array(each).reshape(-1, 4) for image, each in boxes.items()}


def _read_csv(path: Path) -> Iterator[Entry]:
    header, rows = read_table(path)
    header = [column.lower() for column in header]
    if not set(CSV_COLUMNS) <= set(header):
        raise LmkjaxError(
            f"{path}: the first row must name the columns {','.join(CSV_COLUMNS)}, "
            f"separated by commas, but it is {','.join(header)!r:.80}"
        )
    for origin, row in rows:
        name, *box = (row[header.index(column)] for column in CSV_COLUMNS)
        yield name, parse_numbers(box, origin)


def _read_dlib(path: Path) -> Iterator[Entry]:
    return ((str(image.resolve()), box) for image, box in dlib.read_boxes(path))


def _read_labels(path: Path) -> Iterator[Entry]:
    for face in read_labels(path):
        yield str(face.image.resolve()), points_box(face.points).tolist()
