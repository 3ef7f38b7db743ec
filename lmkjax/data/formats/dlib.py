"""dlib's XML, as imglab writes it: `<image file>`, `<box>` and `<part name x y>`, counted from 0.

dlib reads whole pixels only. So the writer adds `exact_x` and `exact_y`, and the order of the
names in `<points>`, all of which dlib passes over.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from lmkjax.core.schemes import Scheme
from lmkjax.data.crops import square_round
from lmkjax.data.formats.marks import NO_POINTS, Mark, Marked, faces_of
from lmkjax.data.formats.places import Places
from lmkjax.data.formats.xml import attribute, numbers, read_xml
from lmkjax.data.records import Face, parse_numbers


def _boxes(root: Element, path: Path) -> Iterator[tuple[Path, str, Element]]:
    """Yields each box that is not to be ignored, after its image and its place in the file."""
    places = Places([path.parent])
    for image in root.iter("image"):
        names = [attribute(image, "file", path)]
        # imglab declares ISO-8859-1, and writes the bytes of a name as they are.
        with suppress(UnicodeError):
            names.append(names[0].encode("latin-1").decode())
        for number, box in enumerate(image.iter("box"), 1):
            if box.get("ignore", "0") == "0":
                yield places(*names), f"{path}, {names[-1]}, box {number}", box


def read_faces(path: Path) -> list[Face]:
    """Reads the boxes that have parts."""
    root = read_xml(path, "dataset")

    def mark(part: Element, origin: str) -> Mark:
        whole = numbers(part, "x y", origin)
        exact = parse_numbers([part.get(f"exact_{axis}", "nan") for axis in "xy"], origin)
        x, y = exact if np.array_equal(np.rint(exact), whole) else whole
        return Mark(attribute(part, "name", origin), x, y)

    marked: Iterator[Marked] = (
        (Face(image, NO_POINTS, origin), [mark(part, origin) for part in box.iter("part")])
        for image, origin, box in _boxes(root, path)
    )
    return faces_of(marked, path, [attribute(x, "name", path) for x in root.iter("point")])


def read_boxes(path: Path) -> Iterator[tuple[Path, list[float]]]:
    """Yields each box's image and `x0, y0, x1, y1`."""
    for image, origin, box in _boxes(read_xml(path, "dataset"), path):
        x, y, width, height = numbers(box, "left top width height", origin)
        yield image, [x - 0.5, y - 0.5, x + width - 0.5, y + height - 0.5]


def write_faces(file: IO[str], images: Mapping[str, Sequence[Face]], scheme: Scheme) -> None:
    """Writes the faces of each named image, in the squares round their points."""
    names: Sequence[str] = scheme.points
    if scheme.name in ("numbered", "ibug68", "wflw98"):
        # dlib orders parts by their names, as text.
        names = [f"{index:0{max(len(str(len(scheme))), 2)}}" for index in range(len(scheme))]
    root = Element("dataset")
    order, listed = SubElement(root, "points"), SubElement(root, "images")
    order.extend(Element("point", name=name) for name in names)
    for name, faces in images.items():
        image = SubElement(listed, "image", file=name)
        for face in faces:
            x, y, side = square_round(face.points)
            box = {"top": y - side / 2, "left": x - side / 2, "width": side + 1, "height": side + 1}
            parts = SubElement(image, "box", {key: str(round(value)) for key, value in box.items()})
            for part, (x, y) in zip(names, face.points.tolist(), strict=True):
                if not np.isnan(x):
                    place = {"x": round(x), "y": round(y), "exact_x": x, "exact_y": y}
                    SubElement(parts, "part", {"name": part} | {k: str(place[k]) for k in place})
    indent(root)
    # dlib takes `/>` after a space for an attribute.
    text = tostring(root, "unicode").replace(" />", "/>")
    print('<?xml version="1.0" encoding="UTF-8"?>', text, sep="\n", file=file)
