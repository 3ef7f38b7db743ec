"""WFLW's lists: a line a face, of 98 points, a box, six attributes and the image's path."""

from pathlib import Path

from lmkjax.data.formats.places import Places
from lmkjax.data.records import Face, as_points, parse_numbers
from lmkjax.errors import LmkjaxError
from lmkjax.storage import read_text

_COORDINATES = 196
_NUMBERS = _COORDINATES + 4 + 6


def read_faces(path: Path) -> list[Face]:
    """Reads a list. Images lie beside it or up to two folders above, or in `WFLW_images` there."""
    folders = list(path.absolute().parents)[:3]
    roots = [folder / name for name in ("WFLW_images", "") for folder in folders]
    places = Places(root for root in roots if root.is_dir())
    faces = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (fields := line.strip().split(maxsplit=_NUMBERS)):
            continue
        origin = f"{path}, line {number}"
        if len(fields) <= _NUMBERS:
            raise LmkjaxError(
                f"{origin}: a WFLW line has {_NUMBERS} numbers and an image's path, "
                f"separated by spaces, but this has {len(fields)} fields"
            )
        points = as_points(parse_numbers(fields[:_NUMBERS], origin)[:_COORDINATES])
        faces.append(Face(places(fields[-1]), points, origin))
    return faces
