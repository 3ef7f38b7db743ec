"""Faces from formats that mark each point by its name, and leave out those that are missing."""

import logging
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmkjax.data.records import Face, as_points, check_count
from lmkjax.data.sides import scheme_of_file
from lmkjax.errors import LmkjaxError, listing

logger = logging.getLogger(__name__)

NO_POINTS = np.empty((0, 2))
CORNER_ORIGIN = 0.5
"""What to take from the coordinates of a tool that counts from the image's corner."""


class Mark(NamedTuple):
    """A point's name and place, and what it shares with the other points of its face."""

    name: str
    x: float
    y: float
    group: Hashable = None


Marked = tuple[Face, Sequence[Mark]]
"""A face that stands for an image and has no points yet, and the marks on that image."""


def faces_of(images: Iterable[Marked], path: Path, order: Sequence[str] = ()) -> list[Face]:
    """Returns a face for each group of marks. Points come as in `order`, and then as first met.

    Names that are all numbers only give the points' order. A group that repeats a name is left out.
    """
    spellings = {name.casefold(): name for name in order}
    groups, repeats = [], []
    for face, marks in images:
        by_group: dict[Hashable, list[Mark]] = {}
        for mark in marks:
            by_group.setdefault(mark.group, []).append(mark)
        for group in by_group.values():
            places: dict[str, tuple[float, float]] = {}
            for name, x, y, _ in group:
                if name.casefold() in places:
                    repeats.append(f"{face.origin}: {name!r:.60} is marked twice in one group")
                    break
                places[name.casefold()] = x, y
            else:
                groups.append((face, places))
                for mark in group:
                    spellings.setdefault(mark.name.casefold(), mark.name)
                check_count(len(spellings), face.origin)
    cure = "give each subject's points a group id of their own"
    if repeats and not groups:
        raise LmkjaxError(f"{repeats[0]}; {cure}")
    if repeats:
        logger.warning("%s", listing(f"Left out {len(repeats)} ambiguous faces; {cure}:", repeats))
    if not groups:
        raise LmkjaxError(f"{path}: has no points; for a file of boxes, use `predict --boxes`")

    keys = list(spellings)
    numbered = all(key.isdecimal() and len(key) < 10 for key in keys)
    keys = sorted(keys, key=int) if numbered else keys
    faces = [
        replace(face, points=as_points([v for key in keys for v in places.get(key, (np.nan,) * 2)]))
        for face, places in groups
    ]
    if numbered:
        return faces
    faces = scheme_of_file(faces, list(spellings.values()), path)
    kinds = _kinds({frozenset(places) for _, places in groups})
    if len(kinds) == 1:
        return faces
    choices = sorted(" ".join(spellings[key] for key in keys if key in kind) for kind in kinds)
    logger.warning(
        "%s mixes %d kinds of subject, so each face lacks the others' points and none is mirrored. "
        "For one kind, give --points %s",
        *(path, len(kinds), "; or ".join(choices)),
    )
    assert faces[0].scheme
    scheme = replace(faces[0].scheme, mirror_pairs=())
    return [replace(face, scheme=scheme) for face in faces]


def _kinds(faces: Iterable[frozenset[str]]) -> list[frozenset[str]]:
    """Parts names into the sets that no face joins."""
    kinds: list[frozenset[str]] = []
    for names in faces:
        joined = names.union(*(kind for kind in kinds if kind & names))
        kinds = [joined, *(kind for kind in kinds if not kind & names)]
    return kinds
