"""The hourglass's training steps: pure functions of one device's share of a batch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import jax
import optax
from jax import Array
from jax.typing import ArrayLike

from lmkjax import devices
from lmkjax.config import (
    STRIDE,
    AugmentConfig,
    Config,
    HourglassModel,
    LossConfig,
    NetworkConfig,
    OptimiserConfig,
)
from lmkjax.core.augment import augment, augment_scene
from lmkjax.core.centres import centre_loss
from lmkjax.core.geometry import rescale
from lmkjax.core.heatmaps import encode
from lmkjax.core.losses import heatmap_loss
from lmkjax.core.schemes import Scheme
from lmkjax.data.batches import Batch
from lmkjax.inference.finder import finder_network
from lmkjax.inference.forward import Variables
from lmkjax.models.hourglass import StackedHourglass
from lmkjax.training.optimisers import descend, update_rule


class TrainState(NamedTuple):
    """All that a step changes. `average` follows `variables`, and is what gets delivered."""

    variables: Variables
    average: Variables
    optimiser: optax.OptState


class Controls(NamedTuple):
    """The numbers that differ from step to step. `seed` is the run's, the stage's and the step."""

    seed: Any
    learning_rate: ArrayLike
    averaging_rate: ArrayLike = 1.0


def face_keys(seed: Iterable[ArrayLike], slots: Array) -> Array:
    """Returns a key for each face, from a step's seed and the face's place in the whole batch."""
    key = reduce(jax.random.fold_in, seed, jax.random.key(0))
    return jax.vmap(jax.random.fold_in, (None, 0))(key, slots)


@dataclass(frozen=True)
class HourglassStep(ABC):
    """Augments, draws the targets and takes one step. Equal steps share their compilation."""

    augment: AugmentConfig
    optimiser: OptimiserConfig
    precision: str

    @property
    @abstractmethod
    def network(self) -> StackedHourglass:
        """The network, set for training."""

    @abstractmethod
    def example(self, key: Array, canvas: Array, points: Array) -> tuple[Array, Any]:
        """Returns one canvas's augmented image, and its target."""

    @abstractmethod
    def loss(self, stacks: Array, target: Any) -> Array:
        """Returns the loss of every stack's maps of one image."""

    def initial_state(self, variables: Variables) -> TrainState:
        """Returns the state from which training starts."""
        optimiser = update_rule(self.optimiser).init(variables["params"])
        return TrainState(variables, variables, optimiser)

    def __call__(
        self, state: TrainState, batch: Batch, controls: Controls
    ) -> tuple[TrainState, dict[str, Array]]:
        keys = face_keys(controls.seed, batch.slots)
        images, targets = jax.vmap(self.example)(keys, batch.canvases, batch.points)

        def objective(params: Any) -> tuple[Array, Any]:
            variables = {**state.variables, "params": params}
            with devices.products_in(self.precision):
                stacks, statistics = self.network.apply(
                    variables, images, train=True, mutable="batch_stats"
                )
            return jax.vmap(self.loss, (1, 0))(stacks, targets).mean(), statistics

        params, optimiser, loss, statistics = descend(
            objective,
            state.variables["params"],
            state.optimiser,
            update_rule(self.optimiser),
            controls.learning_rate,
            devices.AXIS,
        )
        variables = {**state.variables, **statistics, "params": params}
        average = optax.incremental_update(variables, state.average, controls.averaging_rate)
        return TrainState(variables, average, optimiser), {"loss": loss}


@dataclass(frozen=True)
class HeatmapStep(HourglassStep):
    """The step of teacher and student: from a face to its points' heatmaps."""

    scheme: Scheme
    model: HourglassModel
    wing: LossConfig

    @classmethod
    def of(cls, config: Config, scheme: Scheme) -> "HeatmapStep":
        precision = config.runtime.precision
        return cls(config.augment, config.optimiser, precision, scheme, config.model, config.loss)

    @property
    def network(self) -> StackedHourglass:
        dtype = devices.compute_dtype(self.precision)
        return StackedHourglass(self.model.network, len(self.scheme), dtype, devices.AXIS)

    def example(self, key: Array, canvas: Array, points: Array) -> tuple[Array, Any]:
        network = self.model.network
        image, points = augment(key, canvas, points, self.scheme, network.input_size, self.augment)
        cells = rescale(points, 1 / STRIDE)
        return image, encode(cells, self.scheme, network.map_size, self.model.heatmap)

    def loss(self, stacks: Array, target: Any) -> Array:
        maps, known = target
        return heatmap_loss(stacks, maps, known, self.wing)


@dataclass(frozen=True)
class FinderStep(HourglassStep):
    """The finder's step: from a tile of a photo to its faces' centres and sides."""

    shape: NetworkConfig

    @property
    def network(self) -> StackedHourglass:
        return finder_network(self.shape, devices.compute_dtype(self.precision), devices.AXIS)

    def example(self, key: Array, canvas: Array, points: Array) -> tuple[Array, Any]:
        return augment_scene(key, canvas, points, self.augment)

    def loss(self, stacks: Array, target: Any) -> Array:
        return jax.vmap(centre_loss, (0, None))(stacks, target).sum()
