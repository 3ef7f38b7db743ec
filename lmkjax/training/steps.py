"""The hourglass's training step: a pure function of one device's share of a batch."""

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
    OptimiserConfig,
)
from lmkjax.core.augment import augment
from lmkjax.core.geometry import rescale
from lmkjax.core.heatmaps import encode
from lmkjax.core.losses import heatmap_loss
from lmkjax.core.schemes import Scheme
from lmkjax.data.batches import Batch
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
class HeatmapStep:
    """Augments, draws the targets and takes one step. Equal steps share their compilation."""

    scheme: Scheme
    model: HourglassModel
    augment: AugmentConfig
    loss: LossConfig
    optimiser: OptimiserConfig
    precision: str

    @classmethod
    def of(cls, config: Config, scheme: Scheme) -> "HeatmapStep":
        precision = config.runtime.precision
        return cls(scheme, config.model, config.augment, config.loss, config.optimiser, precision)

    @property
    def network(self) -> StackedHourglass:
        dtype = devices.compute_dtype(self.precision)
        return StackedHourglass(self.model.network, len(self.scheme), dtype, devices.AXIS)

    def initial_state(self, variables: Variables) -> TrainState:
        """Returns the state from which training starts."""
        optimiser = update_rule(self.optimiser).init(variables["params"])
        return TrainState(variables, variables, optimiser)

    def example(self, key: Array, canvas: Array, points: Array) -> tuple[Array, Array, Array]:
        """Returns one face's augmented image, its target maps, and which of them are known."""
        network = self.model.network
        image, points = augment(key, canvas, points, self.scheme, network.input_size, self.augment)
        cells = rescale(points, 1 / STRIDE)
        return image, *encode(cells, self.scheme, network.map_size, self.model.heatmap)

    def __call__(
        self, state: TrainState, batch: Batch, controls: Controls
    ) -> tuple[TrainState, dict[str, Array]]:
        keys = face_keys(controls.seed, batch.slots)
        images, targets, known = jax.vmap(self.example)(keys, batch.canvases, batch.points)

        def objective(params: Any) -> tuple[Array, Any]:
            variables = {**state.variables, "params": params}
            with devices.products_in(self.precision):
                stacks, statistics = self.network.apply(
                    variables, images, train=True, mutable="batch_stats"
                )
            losses = jax.vmap(heatmap_loss, (1, 0, 0, None))(stacks, targets, known, self.loss)
            return losses.mean(), statistics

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
