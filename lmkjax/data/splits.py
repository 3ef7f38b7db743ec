"""Holding out labels for validation."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from lmkjax.config import ValidationConfig
from lmkjax.data.photos import shared
from lmkjax.data.store import Crop


def apart_from(store: Sequence[Crop], others: Sequence[Crop]) -> list[Crop]:
    """Returns the faces that share no photo, and no near-duplicate of one, with `others`."""
    overlap = shared([crop.photo for crop in store], [crop.photo for crop in others])
    return list(compress(store, ~overlap))


def hold_out(
    store: Sequence[Crop], config: ValidationConfig, seed: int, seen: frozenset[str] = frozenset()
) -> tuple[list[Crop], list[Crop]]:
    """Splits faces into training and validation faces, which share no photo.

    Photos whose digests are in `seen` are never held out. If fewer than `config.min_faces` can
    be, none are.
    """
    photos: dict[str, list[Crop]] = {}
    for crop in store:
        photos.setdefault(crop.photo.name, []).append(crop)
    groups = list(photos.values())
    wanted = min(round(config.share * len(store)), config.max_faces)
    held: list[Crop] = []
    for index in np.random.default_rng(seed).permutation(len(groups)):
        group = groups[index]
        if len(held) + len(group) > wanted or any(c.photo.digest in seen for c in group):
            continue
        held += group

    def rest() -> list[Crop]:
        taken = set(held)
        return [crop for crop in store if crop not in taken]

    # A face that goes back for having a twin in training may itself be another's twin.
    while len(apart := apart_from(held, rest())) < len(held):
        held = apart
    if len(held) < config.min_faces:
        held = []
    return rest(), held
