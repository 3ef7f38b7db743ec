"""Looking for mistakes in labels that can be read. `check` and `fit` both do."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from lmkjax.core.schemes import Scheme
from lmkjax.core.shapes import misfits, pair_skew
from lmkjax.data import crops
from lmkjax.data.photos import Photo
from lmkjax.data.records import Face
from lmkjax.errors import LmkjaxError

MIN_FACES = 8
"""Fewer faces have no mean shape to speak of."""
MAX_SKEW, MOSTLY = 0.2, 0.9
"""A mirror pair is wrong if it leans more than this in that share of its faces."""
MIN_MISFIT, MISFIT_DEVIATIONS = 0.6, 8.0
"""A face is odd if its worst point is this many radii out, and deviations past the median."""
SAME_FACE = 0.05
"""Two faces of an image are one if their points are within this share of the face's side."""
_OWN = ("named", "numbered")
"""The schemes whose pairs come from the user's files, and not from a publication."""


class Concern(NamedTuple):
    """A face, by its index, and what may be wrong with it."""

    face: int
    text: str


def check_pairs(faces: Sequence[Face], scheme: Scheme) -> None:
    """Refuses mirror pairs that the labels' shape contradicts."""
    if scheme.name not in _OWN:
        return
    pairs = scheme.indices(chain(*scheme.mirror_pairs)).reshape(-1, 2)
    skew = pair_skew(np.stack([face.points for face in faces]), pairs)
    labelled = np.isfinite(skew).sum(axis=0)
    wrong = (labelled >= MIN_FACES) & ((skew > MAX_SKEW).sum(axis=0) >= MOSTLY * labelled)
    if wrong.any():
        worst = np.argsort(-np.nansum(skew, axis=0) * wrong)[: min(wrong.sum(), 4)]
        names = ", ".join("/".join(scheme.mirror_pairs[index]) for index in worst)
        raise LmkjaxError(
            f"{faces[0].origin}: the mirror pairs {names} contradict the labels' mean shape; "
            "mend the pairs, or train with --set augment.mirror=false"
        )


def odd_shapes(faces: Sequence[Face], scheme: Scheme) -> list[Concern]:
    """Returns the faces that are far from the mean shape, the furthest first."""
    each = np.nan_to_num(misfits(np.stack([face.points for face in faces])))
    worst = each.max(axis=1)
    if np.count_nonzero(worst) < MIN_FACES:
        return []
    typical = np.median(worst[worst > 0])
    spread = np.median(abs(worst[worst > 0] - typical))
    odd = np.flatnonzero(worst > max(typical + MISFIT_DEVIATIONS * spread, MIN_MISFIT))
    return [
        Concern(i, f"{faces[i].origin}: most of all at {scheme.points[each[i].argmax()]}")
        for i in odd[np.argsort(-worst[odd])].tolist()
    ]


def duplicates(faces: Sequence[Face], photos: Sequence[Photo]) -> list[Concern]:
    """Returns the faces that repeat an earlier one: in the same pixels, and at the same place."""
    by_pixels: dict[str, list[Face]] = {}
    found = []
    for index, (face, photo) in enumerate(zip(faces, photos, strict=True)):
        earlier = by_pixels.setdefault(photo.digest, [])
        if earlier:
            gaps = np.linalg.norm([other.points - face.points for other in earlier], axis=-1)
            mean = np.ma.masked_invalid(gaps).mean(axis=1).filled(np.inf)
            if mean.min() <= SAME_FACE * crops.square_round(face.points)[2]:
                found.append(
                    Concern(index, f"{face.origin} repeats {earlier[mean.argmin()].origin}")
                )
                continue
        earlier.append(face)
    return found


def describe_scheme(scheme: Scheme) -> str:
    """Returns a scheme's name and mirror pairs. Those of a published scheme are only counted."""
    pairs = [f"{right}/{left}" for right, left in scheme.mirror_pairs]
    mirroring = f"{len(pairs)} mirror pairs" if pairs else "no known mirror pairs, so no mirroring"
    shown = f": {', '.join(pairs)}" if pairs and scheme.name in _OWN else ""
    return f"{scheme}, {mirroring}{shown}"
