"""Schemes: what each point is called, and how the points relate."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Literal

import numpy as np
from jaxtyping import Int

from lmkjax.errors import LmkjaxError

Names = tuple[str, ...]
Normaliser = Literal["pupils", "eye_corners", "diagonal", "box", "crop"]


@dataclass(frozen=True)
class Scheme:
    """An ordered set of named points. Hashable, so it can be a static argument of `jit`.

    Attributes:
        name: What messages call the scheme.
        points: The points' names, in the order of the labels.
        mirror_pairs: Points that trade places in a mirror. With none, nothing is mirrored.
        lines: Polylines that make up the boundary map. A loop repeats its first point.
        pupils: Two groups of points whose means are the pupils.
        eye_corners: The two outer eye corners.
    """

    name: str
    points: Names
    mirror_pairs: tuple[tuple[str, str], ...] = ()
    lines: tuple[Names, ...] = ()
    pupils: tuple[Names, Names] | None = None
    eye_corners: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        paired = tuple(chain(*self.mirror_pairs))
        for names, fault in ((self.points, "is named twice"), (paired, "is in two mirror pairs")):
            for name, count in Counter(names).items():
                if count > 1:
                    raise LmkjaxError(f"scheme {self.name}: point {name!r} {fault}")
        self.indices(chain(paired, *self.lines, *(self.pupils or ()), self.eye_corners or ()))

    def __len__(self) -> int:
        return len(self.points)

    def __str__(self) -> str:
        return f"{self.name} ({len(self)} points)"

    def indices(self, names: Iterable[str]) -> Int[np.ndarray, " n"]:
        """Returns the positions of named points."""
        position = {name: index for index, name in enumerate(self.points)}
        try:
            return np.array([position[name] for name in names], dtype=np.int32)
        except KeyError as error:
            raise LmkjaxError(f"scheme {self.name} has no point {error.args[0]!r}") from None

    @property
    def mirror_order(self) -> Int[np.ndarray, " points"]:
        """The permutation that swaps each point with its mirror partner."""
        partner = dict(self.mirror_pairs) | {b: a for a, b in self.mirror_pairs}
        return self.indices(partner.get(name, name) for name in self.points)

    @property
    def segments(self) -> Int[np.ndarray, "segments 2"]:
        """The two ends of every straight piece of `lines`."""
        pieces = chain.from_iterable(map(pairwise, self.lines))
        return self.indices(chain.from_iterable(pieces)).reshape(-1, 2)

    @property
    def normalisers(self) -> tuple[Normaliser, ...]:
        """The lengths that errors can be divided by, the preferred one first."""
        known: dict[Normaliser, object] = {
            "pupils": self.pupils,
            "eye_corners": self.eye_corners,
            "diagonal": len(self) > 1,
            "box": len(self) > 2,
            "crop": len(self) == 1,
        }
        return tuple(name for name, points in known.items() if points)


def numbered(count: int) -> Scheme:
    """Returns a scheme of `count` points about which nothing else is known."""
    return Scheme("numbered", tuple(f"point_{index}" for index in range(count)))


def _face(
    name: str,
    parts: dict[str, int],
    pairs: Iterable[tuple[int, int]],
    lines: Iterable[Iterable[int]],
    pupils: tuple[Iterable[int], Iterable[int]],
    eye_corners: tuple[int, int],
) -> Scheme:
    """Builds a scheme from the indices that its data set publishes."""
    names = tuple(
        f"{part}_{index}" if count > 1 else part
        for part, count in parts.items()
        for index in range(count)
    )

    def named(indices: Iterable[int]) -> Names:
        return tuple(names[index] for index in indices)

    return Scheme(
        name=name,
        points=names,
        mirror_pairs=tuple((names[a], names[b]) for a, b in pairs),
        lines=tuple(map(named, lines)),
        pupils=(named(pupils[0]), named(pupils[1])),
        eye_corners=(names[eye_corners[0]], names[eye_corners[1]]),
    )


def _line(first: int, last: int) -> list[int]:
    return list(range(first, last + 1))


def _loop(first: int, last: int) -> list[int]:
    return [*_line(first, last), first]


def _folded(first: int, last: int) -> list[tuple[int, int]]:
    """Pairs the points of a run from both ends inwards."""
    return [(first + index, last - index) for index in range((last - first + 1) // 2)]


# "Left" and "right" are the subject's: the right eye of an upright face is on the image's left.
# fmt: off
IBUG_68 = _face(
    "ibug68",
    parts={
        "jaw": 17, "right_brow": 5, "left_brow": 5, "nose_bridge": 4, "nose_base": 5,
        "right_eye": 6, "left_eye": 6, "outer_lip": 12, "inner_lip": 8,
    },
    pairs=[
        *_folded(0, 16), *_folded(17, 26), *_folded(31, 35),
        (36, 45), (37, 44), (38, 43), (39, 42), (40, 47), (41, 46),
        *_folded(48, 54), *_folded(55, 59), *_folded(60, 64), *_folded(65, 67),
    ],
    lines=[
        _line(0, 16), _line(17, 21), _line(22, 26), _line(27, 30), _line(31, 35),
        _loop(36, 41), _loop(42, 47), _loop(48, 59), _loop(60, 67),
    ],
    pupils=(_line(36, 41), _line(42, 47)),
    eye_corners=(36, 45),
)

WFLW_98 = _face(
    "wflw98",
    parts={
        "jaw": 33, "right_brow": 9, "left_brow": 9, "nose_bridge": 4, "nose_base": 5,
        "right_eye": 8, "left_eye": 8, "outer_lip": 12, "inner_lip": 8,
        "right_pupil": 1, "left_pupil": 1,
    },
    pairs=[
        *_folded(0, 32), *_folded(55, 59),
        (33, 46), (34, 45), (35, 44), (36, 43), (37, 42), (38, 50), (39, 49), (40, 48), (41, 47),
        (60, 72), (61, 71), (62, 70), (63, 69), (64, 68), (65, 75), (66, 74), (67, 73),
        *_folded(76, 82), *_folded(83, 87), *_folded(88, 92), *_folded(93, 95), (96, 97),
    ],
    lines=[
        _line(0, 32), _line(33, 37), _line(42, 46), _line(51, 54), _line(55, 59),
        _loop(60, 67), _loop(68, 75), _loop(76, 87), _loop(88, 95),
    ],
    pupils=([96], [97]),
    eye_corners=(60, 72),
)
# fmt: on

_EARS = tuple(f"{side}_ear_{index}" for side in ("right", "left") for index in range(3))

# The ears' points run across the image: outer base, tip, inner base; inner base, tip, outer base.
CAT_9 = Scheme(
    "cat9",
    points=("right_eye", "left_eye", "mouth", *_EARS),
    mirror_pairs=(("right_eye", "left_eye"), *((_EARS[a], _EARS[b]) for a, b in _folded(0, 5))),
    pupils=(("right_eye",), ("left_eye",)),
)
