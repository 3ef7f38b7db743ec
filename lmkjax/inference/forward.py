"""The compiled pass from crops to points, at a few fixed batch sizes."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lmkjax import devices
from lmkjax.config import STRIDE, ModelConfig
from lmkjax.core.geometry import rescale
from lmkjax.core.heatmaps import decode
from lmkjax.core.sifting import chi_square_confidence
from lmkjax.models.hourglass import StackedHourglass

Variables = Mapping[str, Any]
"""A network's `params` and `batch_stats`."""


class Answers(NamedTuple):
    """What the network makes of N crops.

    Attributes:
        points: `[N, K, 2]`.
        peaks: `[N, K]`, the height of each point's map, in 0..1.
        confidence: `[N]`, the chi-square confidence.
    """

    points: Any
    peaks: Any
    confidence: Any


def network_for(config: ModelConfig, points: int, precision: str = "float32") -> StackedHourglass:
    """Returns the network of a model."""
    return StackedHourglass(config.network, points, devices.compute_dtype(precision))


def initial_variables(network: StackedHourglass, key: Array) -> Variables:
    """Returns a network's variables before training."""
    size = network.config.input_size
    return network.init(key, jnp.zeros((1, size, size, 3)))


def answer(config: ModelConfig, points: int, variables: Variables, crops: Array) -> Answers:
    """Returns the answers for `[N, size, size, 3]` crops in 0..255, in the crops' pixels."""
    stacks: Any = network_for(config, points).apply(variables, crops / 255)
    maps = stacks[-1, ..., :-1]
    heatmap = config.heatmap
    # The paper's 7x7 template ends at 1.7 sigma. Cells further out, near zero, would swamp the sum.
    radius = min(heatmap.radius, math.ceil(1.7 * heatmap.sigma))
    return Answers(
        points=rescale(jax.vmap(lambda face: decode(face, heatmap))(maps), float(STRIDE)),
        peaks=jnp.clip(maps.max(axis=(1, 2)), 0.0, 1.0),
        confidence=chi_square_confidence(maps, sigma=heatmap.sigma, radius=radius),
    )


@cache
def _mapped(config: ModelConfig, points: int) -> Callable[[Variables, np.ndarray], Answers]:
    return devices.map_batch(
        lambda variables, crops: answer(config, points, variables, crops), jax.local_device_count()
    )


def forward(
    config: ModelConfig, points: int, variables: Variables, crops: Sequence[np.ndarray]
) -> Answers:
    """Runs `answer` on one or more crops, over all devices, and returns NumPy arrays.

    Batches are padded to one of two sizes, so that no count of crops compiles anew.
    """
    per_device = 8 if jax.default_backend() == "cpu" else 64
    size = jax.local_device_count() * (1 if len(crops) <= 2 else per_device)
    parts = []
    for start in range(0, len(crops), size):
        batch = list(crops[start : start + size])
        batch += batch[:1] * (size - len(batch))
        parts.append(_mapped(config, points)(variables, np.stack(batch)))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(crops)], *parts)
