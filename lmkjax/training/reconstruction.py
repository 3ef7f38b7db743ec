"""The two-step method for the hourglass: reconstruct unlabelled images, then learn heatmaps."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from lmkjax import devices
from lmkjax.core.augment import augment, to_grey
from lmkjax.core.losses import reconstruction_loss
from lmkjax.data.batches import Batch
from lmkjax.inference.forward import Variables
from lmkjax.models.layers import average_pool
from lmkjax.models.twostep import Painter
from lmkjax.training.optimisers import ADAM, descend
from lmkjax.training.steps import Controls, HeatmapStep, TrainState, face_keys

DECODER_WIDTH = 32


class ReconstructingState(NamedTuple):
    """The hourglass's state, a decoder that only training needs, and the state of their Adam."""

    hourglass: TrainState
    decoder: Any
    optimiser: optax.OptState

    @property
    def average(self) -> Variables:
        return self.hourglass.average


@dataclass(frozen=True)
class ReconstructingStep:
    """Before each heatmap step, has a decoder draw unlabelled images from the hourglass's bottom.

    Attributes:
        heatmaps: The step that follows.
        rate: The reconstruction's learning rate, as a share of that step's.
    """

    heatmaps: HeatmapStep
    rate: float

    @property
    def decoder(self) -> Painter:
        halvings = len(self.heatmaps.model.network.widths) - 1
        return Painter((DECODER_WIDTH,) * halvings, halvings)

    def initial_state(self, variables: Variables) -> ReconstructingState:
        """Returns the state from which training starts."""
        code = jnp.zeros((1, 1, 1, self.heatmaps.model.network.widths[-1]))
        decoder = self.decoder.init(jax.random.key(0), code)
        optimiser = ADAM.init((variables["params"], decoder))
        return ReconstructingState(self.heatmaps.initial_state(variables), decoder, optimiser)

    def reconstruct(
        self, state: ReconstructingState, batch: Batch, controls: Controls
    ) -> tuple[ReconstructingState, Array]:
        """Updates the decoder and the first hourglass's way down, and returns the loss."""
        step, variables = self.heatmaps, state.hourglass.variables
        size = step.model.network.input_size
        images, _ = jax.vmap(augment, (0, 0, 0, None, None, None))(
            face_keys([*controls.seed, 1], batch.slots),
            batch.canvases,
            batch.points,
            step.scheme,
            size,
            step.augment,
        )
        target = average_pool(average_pool(to_grey(images)))

        def objective(both: Any) -> tuple[Array, None]:
            params, decoder = both
            _, sown = step.network.apply(
                {**variables, "params": params},
                images,
                train=True,
                mutable=["batch_stats", "intermediates"],
            )
            drawn: Any = self.decoder.apply(decoder, jax.tree.leaves(sown["intermediates"])[0])
            return reconstruction_loss(drawn, target).mean(), None

        (params, decoder), optimiser, loss, _ = descend(
            objective,
            (variables["params"], state.decoder),
            state.optimiser,
            ADAM,
            self.rate * controls.learning_rate,
            devices.AXIS,
        )
        hourglass = state.hourglass._replace(variables={**variables, "params": params})
        return ReconstructingState(hourglass, decoder, optimiser), loss

    def __call__(
        self, state: ReconstructingState, batches: tuple[Batch, Batch], controls: Controls
    ) -> tuple[ReconstructingState, dict[str, Array]]:
        labelled, unlabelled = batches
        state, loss = self.reconstruct(state, unlabelled, controls)
        hourglass, metrics = self.heatmaps(state.hourglass, labelled, controls)
        return state._replace(hourglass=hourglass), metrics | {"unlabelled_loss": loss}
