"""CVAT's XML 1.1, for images or for video, counted from the image's corner."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from lmkjax.data.formats.marks import CORNER_ORIGIN, NO_POINTS, Mark, Marked, faces_of
from lmkjax.data.formats.places import Places
from lmkjax.data.formats.xml import attribute, numbers, read_xml
from lmkjax.data.records import Face, parse_numbers
from lmkjax.errors import LmkjaxError


def read_faces(path: Path) -> list[Face]:
    """Reads skeletons, shapes of several points, and single points by their labels and groups."""
    root = read_xml(path, "annotations")
    marked = [*_images(root, path), *_frames(root, path)]
    used = {mark.name for _, marks in marked for mark in marks}
    declared = [name.text for name in root.iterfind("meta//label/name")]
    return faces_of(marked, path, [name for name in declared if name and name in used])


def _images(root: Element, path: Path) -> Iterator[Marked]:
    places = Places([path.parent / "images", path.parent])
    for image in root.iterfind("image"):
        name = attribute(image, "name", path)
        origin, size = f"{path}, {name}", None
        if image.get("width"):
            width, height = numbers(image, "width height", origin)
            size = (round(width), round(height)) if width > 0 < height else None
        marks = [
            mark
            for shape in image
            for mark in _marks(shape, shape.get("label"), shape.get("group_id"), origin)
        ]
        # A project's export has a folder for each subset.
        found = places(name, f"{image.get('subset', 'default')}/{name}")
        yield Face(found, NO_POINTS, origin, size=size), marks


def _frames(root: Element, path: Path) -> Iterator[Marked]:
    """Yields the frames that tracks pass through, which the export names by their numbers."""
    frames: defaultdict[str, list[Mark]] = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in track:
            frame = attribute(shape, "frame", f"{path}, track {track.get('id')}")
            origin = f"{path}, frame {frame}"
            frames[frame] += _marks(shape, track.get("label"), track.get("group_id"), origin)
    places = Places([path.parent / "images", path.parent])
    for frame, marks in frames.items():
        names = [f"frame_{frame.zfill(6)}.{suffix}" for suffix in ("PNG", "png", "jpg")]
        yield Face(places(*names), NO_POINTS, f"{path}, frame {frame}"), marks


def _marks(shape: Element, label: str | None, group: Hashable, origin: str) -> Iterator[Mark]:
    if shape.get("outside") == "1":
        return
    if shape.tag == "skeleton":
        for point in shape.iterfind("points"):
            yield from _marks(point, point.get("label"), shape, origin)
    elif shape.tag == "points":
        pairs = [pair.split(",") for pair in attribute(shape, "points", origin).split(";")]
        if any(len(pair) != 2 for pair in pairs) or not label:
            raise LmkjaxError(f"{origin}: <points> needs a `label`, and `points` as `x,y;x,y`")
        for index, pair in enumerate(pairs):
            x, y = (value - CORNER_ORIGIN for value in parse_numbers(pair, origin))
            yield Mark(label, x, y, group) if len(pairs) == 1 else Mark(str(index), x, y, shape)
