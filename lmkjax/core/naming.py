"""Schemes from the names of their points, and carrying points from one scheme to another.

Names are compared by their words, so `left_eye`, `LeftEye`, `eye_l` and `left_eye_center` are one
point. "Left" is the subject's left throughout.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from jaxtyping import Float

from lmkjax.core.schemes import CAT_9, IBUG_68, WFLW_98, Names, Scheme
from lmkjax.errors import LmkjaxError

Meaning = tuple[str, frozenset[str]]
"""A point's side, which is empty for one on the midline, and the other words of its name."""

_WORD = re.compile(r"(?i:left|right)|[A-Z]+(?![a-z])|[A-Z]?(?:(?!left|right)[a-z])+|\d+|[^\W_]")
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_OTHER_SIDE = {"left": "right", "l": "r", "right": "left", "r": "l"}
_SYNONYMS = {
    frozenset(words.split()): frozenset({usual})
    for words, usual in [
        ("eye center", "eye"),
        ("eye centre", "eye"),
        ("pupil", "eye"),
        ("nose tip", "nose"),
    ]
}


def _features(eyes: Sequence[int], brows: Sequence[int], rest: Sequence[int]) -> dict[str, int]:
    """Names points of a human face. `eyes` and `brows` run from the subject's right to its left."""
    ends = ("right_{}_outer", "right_{}_inner", "left_{}_inner", "left_{}_outer")
    names = [
        *(end.format("eye_corner") for end in ends),
        *(end.format("eyebrow_end") for end in ends),
        *("nose", "right_mouth_corner", "left_mouth_corner", "chin"),
    ]
    return dict(zip(names, [*eyes, *brows, *rest], strict=True))


_PLAIN_NAMES = {
    IBUG_68: _features((36, 39, 42, 45), (17, 21, 22, 26), (30, 48, 54, 8)),
    WFLW_98: _features((60, 64, 68, 72), (33, 37, 42, 46), (54, 76, 82, 16)),
    # A cat's mouth lies just under its nose, and stands in for it.
    CAT_9: {"nose": 2},
}
"""What other schemes call points of the published ones."""


def _words(name: str) -> Meaning:
    words = [word.lower() for word in _WORD.findall(name)] or [name]
    side = next((word for word in words if word in _SIDES), "")
    return _SIDES.get(side, ""), frozenset(words) - {side}


def meaning(name: str) -> Meaning:
    """Returns what a point's name says.

    >>> meaning("LeftEye") == meaning("eye_l") == meaning("left_eye_center")
    True
    """
    side, words = _words(name)
    return side, _SYNONYMS.get(words, words)


def _is_indexed(name: str) -> bool:
    return name[-1:].isdigit()


def named(points: Sequence[str], name: str = "named") -> Scheme:
    """Returns the scheme of named points, with the mirror pairs and the eyes that the names give.

    If a left or a right point lacks a partner, a mirror image has no labels, so there are no pairs.
    """
    plain = Scheme(name, tuple(points))
    indexed = {point for point in points if _is_indexed(point)}
    for published in _PLAIN_NAMES:
        if published.points == plain.points:
            return published
    # In a published scheme, the partner of `right_eye_0` is not `left_eye_0`.
    borrowed = indexed and any(indexed <= set(published.points) for published in _PLAIN_NAMES)
    by_words, by_meaning = ({key(point): point for point in points} for key in (_words, meaning))
    sided = [point for point in points if _words(point)[0]]
    pairs = tuple(
        (point, by_words["left", words])
        for (side, words), point in by_words.items()
        if side == "right" and ("left", words) in by_words
    )

    def both(part: str) -> tuple[str, str] | None:
        right, left = (by_meaning.get(meaning(f"{side}_{part}")) for side in ("right", "left"))
        return (right, left) if right and left else None

    eyes = both("eye")
    return replace(
        plain,
        mirror_pairs=pairs if 2 * len(pairs) == len(sided) and not borrowed else (),
        pupils=((eyes[0],), (eyes[1],)) if eyes else None,
        eye_corners=both("eye_outer_corner"),
    )


def other_side(name: str) -> str:
    """Returns a name with left and right swapped.

    >>> [other_side(name) for name in ("LeftEye", "ear_r", "nose")]
    ['RightEye', 'ear_l', 'nose']
    """

    def swapped(word: re.Match[str]) -> str:
        other = _OTHER_SIDE.get(word[0].lower(), word[0])
        return other.upper() if word[0].isupper() else other.title() if word[0].istitle() else other

    return _WORD.sub(swapped, name)


def _offered(scheme: Scheme) -> dict[str, Names]:
    """Returns each name that a scheme can give, with the points whose mean that is."""
    # `jaw_3` is another place in each published scheme, so such names stay within their own.
    own = {
        point: (point,)
        for point in scheme.points
        if scheme.name == "named" or not _is_indexed(point)
    }
    implied: dict[str, Names] = {
        name: (published.points[index],)
        for published, names in _PLAIN_NAMES.items()
        for name, index in names.items()
        if published.name == scheme.name and published.points[index] in scheme.points
    }
    if scheme.pupils:
        implied |= dict(zip(("right_eye", "left_eye"), scheme.pupils, strict=True))
    return implied | own


def _known(scheme: Scheme) -> dict[Meaning, Names]:
    return {meaning(name): points for name, points in _offered(scheme).items()}


def common_names(one: Scheme, other: Scheme) -> Names:
    """Returns the names that both schemes can give."""
    known = _known(other)
    names = {meaning(name): name for name in _offered(one)}
    return tuple(name for key, name in names.items() if key in known)


def correspondence(source: Scheme, target: Scheme) -> Float[np.ndarray, "target source"]:
    """Returns the weights that make each target point from the source's: a row of zeros if none."""
    related = source.name == target.name and (source.name != "numbered" or source == target)
    known, wanted = _known(source), _known(target)
    weights = np.zeros((len(target), len(source)))
    for row, point in zip(weights, target.points, strict=True):
        meanings = [key for key, points in wanted.items() if points == (point,)]
        found = [known[key] for key in reversed(meanings) if key in known]
        parts = (point,) if related and point in source.points else next(iter(found), ())
        row[source.indices(parts)] = 1 / max(len(parts), 1)
    return weights


def shared_points(source: Scheme, target: Scheme) -> Names:
    """Returns the target's points that the source can give."""
    rows = correspondence(source, target)
    return tuple(point for point, row in zip(target.points, rows, strict=True) if row.any())


def covers(source: Scheme, target: Scheme) -> bool:
    """Returns whether the source can give every point of the target."""
    return shared_points(source, target) == target.points


def carry(
    points: Float[np.ndarray, "*batch source 2"], weights: Float[np.ndarray, "target source"]
) -> Float[np.ndarray, "*batch target 2"]:
    """Applies a `correspondence`. A point is missing if it has no parts, or any part is missing."""
    missing = (weights @ np.isnan(points) > 0) | ~weights.any(axis=1, keepdims=True)
    return np.where(missing, np.nan, weights @ np.nan_to_num(points))


def select(
    scheme: Scheme, names: Sequence[str]
) -> tuple[Scheme, Float[np.ndarray, "target source"]]:
    """Returns the scheme of some of another's points, and the weights that make them from it.

    A name is one of the scheme's own, or one that it can give, such as `left_eye` of 68 points.
    """
    known = _known(scheme)
    weights = np.zeros((len(names), len(scheme)))
    for row, name in zip(weights, names, strict=True):
        parts = (name,) if name in scheme.points else known.get(meaning(name))
        if not parts:
            raise LmkjaxError(
                f"scheme {scheme} has no point {name!r}; it has {', '.join(scheme.points):.300}"
            )
        row[scheme.indices(parts)] = 1 / len(parts)
    if not set(names) <= set(scheme.points):
        return named(names, scheme.name if any(map(_is_indexed, names)) else "named"), weights
    pairs = tuple(pair for pair in scheme.mirror_pairs if set(pair) & set(names))
    mirrored = set(chain(*pairs)) <= set(names)
    return replace(named(names, scheme.name), mirror_pairs=pairs if mirrored else ()), weights
