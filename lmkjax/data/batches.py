"""Training batches. The batch of a step depends on the seed and the step alone."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from lmkjax import hosts
from lmkjax.data.store import Crop
from lmkjax.data.tiles import Scene


class Batch(NamedTuple):
    """The faces of one step, on the host or on a device.

    Attributes:
        canvases: `[N, side, side, 3]` in uint8.
        points: `[N, K, 2]` in the canvases' pixels, or the faces of scenes.
        slots: `[N]`, each face's place in the whole batch, from which its augmentation derives.
    """

    canvases: Any
    points: Any
    slots: Any


Example = TypeVar("Example", Crop, Scene)
Pool = tuple[Sequence[Example], int]
"""A set of faces or scenes, and how many it adds to a batch."""


def mixture(
    first: list[Example], second: list[Example], size: int, share: float | Literal["auto"] | None
) -> list[Pool[Example]]:
    """Returns the pools that give `first` its share of a batch.

    With `auto`, shares go by the square roots of the sets' sizes. With none, all faces are alike.
    """
    if share is None or not (first and second) or size == 1:
        return [(first + second, size)] if first or second else []
    if share == "auto":
        share = 1 / (1 + math.sqrt(len(second) / len(first)))
    count = int(np.clip(round(share * size), 1, size - 1))
    return [(first, count), (second, size - count)]


def batch_source(pools: Sequence[Pool[Example]], seed: Sequence[int]) -> Callable[[int], Batch]:
    """Returns the function from a step to this process's part of its batch.

    Args:
        pools: Sets of faces, each with how many it adds to a batch. Each set is cycled through
            in a new order every time, so it may be smaller than its share.
        seed: The numbers from which the orders derive.
    """

    @lru_cache(maxsize=4 * len(pools))
    def order(pool: int, epoch: int) -> np.ndarray:
        return np.random.default_rng([*seed, pool, epoch]).permutation(len(pools[pool][0]))

    def batch(step: int) -> Batch:
        chosen = []
        for pool, (faces, count) in enumerate(pools):
            for position in range(step * count, (step + 1) * count):
                epoch, place = divmod(position, len(faces))
                chosen.append(faces[order(pool, epoch)[place]])
        slots = hosts.share(len(chosen))
        return Batch(
            canvases=np.stack([chosen[slot].canvas for slot in slots]),
            points=np.stack([chosen[slot].points for slot in slots]),
            slots=np.array(slots, np.int32),
        )

    return batch
