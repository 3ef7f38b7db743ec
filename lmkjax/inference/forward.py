"""The compiled pass from crops to points, at a few fixed batch sizes."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from lmkjax import devices
from lmkjax.config import STRIDE, HourglassModel, ModelConfig
from lmkjax.core.augment import to_grey
from lmkjax.core.confidence import point_confidence
from lmkjax.core.geometry import from_unit, rescale
from lmkjax.core.heatmaps import decode
from lmkjax.core.metrics import face_size
from lmkjax.core.schemes import Scheme
from lmkjax.core.sifting import chi_square_confidence
from lmkjax.models.hourglass import StackedHourglass
from lmkjax.models.twostep import TwoStepNetwork

CPU_BATCH = 8

Variables = Mapping[str, Any]
"""A network's `params`, an hourglass's `batch_stats`, and a ResNet's `fixed`."""


class Answers(NamedTuple):
    """What the network makes of N crops.

    Attributes:
        points: `[N, K, 2]`.
        peaks: `[N, K]`, the height of each point's map, in 0..1.
        confidence: `[N, K]`, each point's chance of being right.
        chi_square: `[N]`, the sift's confidence.
    """

    points: Any
    peaks: Any
    confidence: Any
    chi_square: Any


def network_for(
    config: ModelConfig, points: int, dtype: DTypeLike = jnp.float32
) -> StackedHourglass | TwoStepNetwork:
    """Returns the network of a model."""
    if isinstance(config, HourglassModel):
        return StackedHourglass(config.network, points, dtype)
    return TwoStepNetwork(config.network, points, dtype)


def initial_variables(network: StackedHourglass | TwoStepNetwork, key: Array) -> Variables:
    """Returns the variables that a network predicts with, before training."""
    size, channels = network.config.input_size, 3 if isinstance(network, StackedHourglass) else 1
    return network.init(key, jnp.zeros((1, size, size, channels)))


random_variables = jax.jit(initial_variables, static_argnums=0)


def variable_shapes(network: StackedHourglass | TwoStepNetwork) -> Variables:
    """Returns the shapes and types of a network's variables, without making them."""
    return jax.eval_shape(lambda: initial_variables(network, jax.random.key(0)))


def answer(
    config: ModelConfig,
    scheme: Scheme,
    variables: Variables,
    crops: Array,
    precision: str = "float32",
) -> Answers:
    """Returns the answers for `[N, size, size, 3]` crops in 0..255, in the crops' pixels."""
    network = network_for(config, len(scheme), devices.compute_dtype(precision))

    def apply(images: Array) -> Any:
        with devices.products_in(precision):
            return network.apply(variables, images)

    if isinstance(config, HourglassModel):
        return _from_heatmaps(apply(crops / 255), config, scheme)
    return _by_regression(apply, to_grey(crops / 255))


def _by_regression(apply: Callable[..., Any], images: Array) -> Answers:
    """A regressor has no peaks. In their place: how well each point follows a shifted image."""
    size = images.shape[1]
    shift = max(size // 16, 1)
    moved = jnp.pad(images, ((0, 0), (shift, 0), (shift, 0), (0, 0)), "edge")[:, :size, :size]
    points, after = jnp.split(from_unit(apply(jnp.concatenate([images, moved])), size), 2)
    following = jnp.exp(-jnp.square((after - points) / shift - 1).sum(axis=-1))
    return Answers(points, following, following, following.mean(axis=1) - 1)


def _from_heatmaps(stacks: Any, config: HourglassModel, scheme: Scheme) -> Answers:
    maps, heatmap, side = stacks[-1, ..., :-1], config.heatmap, config.network.input_size
    points = rescale(jax.vmap(lambda face: decode(face, heatmap))(maps), float(STRIDE))
    peaks = jnp.clip(maps.max(axis=(1, 2)), 0.0, 1.0)
    size = face_size(points, scheme, scheme.normalisers[0], float(side))
    # The paper's 7x7 template ends at 1.7 sigma. Cells further out, near zero, would swamp the sum.
    radius = min(heatmap.radius, math.ceil(1.7 * heatmap.sigma))
    return Answers(
        points,
        peaks,
        confidence=point_confidence(peaks, size, STRIDE * heatmap.sigma, side),
        chi_square=chi_square_confidence(maps, sigma=heatmap.sigma, radius=radius),
    )


@cache
def forward(
    config: ModelConfig, scheme: Scheme, precision: str
) -> Callable[[Variables, Sequence[np.ndarray]], Answers]:
    """Returns `answer` for any number of crops but none, over all devices, in NumPy arrays."""
    return devices.map_items(
        lambda variables, crops: answer(config, scheme, variables, crops, precision), CPU_BATCH
    )
