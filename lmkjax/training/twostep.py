"""Algorithm 1 of Frade and Nascimento: reconstruct and update, then regress and update."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from lmkjax import devices
from lmkjax.config import AugmentConfig, TwoStepConfig
from lmkjax.core.augment import augment, drop_pixels, to_grey
from lmkjax.core.geometry import to_unit
from lmkjax.core.losses import reconstruction_loss, regression_loss
from lmkjax.core.schemes import Scheme
from lmkjax.data.batches import Batch
from lmkjax.models.twostep import TwoStepNetwork
from lmkjax.training.optimisers import ADAM, descend
from lmkjax.training.steps import Controls, face_keys

Params = dict[str, Any]
Losses = dict[str, Array]

_RECONSTRUCTING = ("encoder", "decoder")
_REGRESSING = ("encoder", "regressor")


class TwoStepState(NamedTuple):
    """The network's three parts, and the state of Adam for each of the two steps."""

    params: Params
    reconstruction: optax.OptState
    regression: optax.OptState


class Examples(NamedTuple):
    """What one update learns from. A set that is `None` is skipped, which gives the baselines.

    Attributes:
        unlabelled: Noisy images of the target, and the clean ones: `[N, size, size, 1]` in 0..1.
        source: Images of the source, and their `[N, K, 2]` points in -1..1.
        labelled: The same of the target.
    """

    unlabelled: tuple[Array, Array] | None = None
    source: tuple[Array, Array] | None = None
    labelled: tuple[Array, Array] | None = None


def initial_state(network: TwoStepNetwork, key: Array) -> TwoStepState:
    """Returns random weights, and optimisers at rest."""
    size = network.config.input_size
    params = dict(network.init(key, jnp.zeros((1, size, size, 1)), method="both")["params"])
    return TwoStepState(
        params, *(ADAM.init(_only(params, p)) for p in (_RECONSTRUCTING, _REGRESSING))
    )


def two_step_update(
    network: TwoStepNetwork,
    state: TwoStepState,
    examples: Examples,
    learning_rate: ArrayLike,
    axis_name: str | None = None,
) -> tuple[TwoStepState, Losses]:
    """Takes one pass of Algorithm 1, and returns the new state and the loss on each set.

    Reconstruction updates the encoder and the decoder. Then the source, and after it the labelled
    target, each update the encoder and the regressor. Gradients are averaged over `axis_name`.
    """

    def reconstruct(params: Params, noisy: Array, clean: Array) -> tuple[Array, None]:
        drawn: Any = network.apply({"params": params}, noisy, method="reconstruct")
        return reconstruction_loss(drawn, clean).mean(), None

    def regress(params: Params, images: Array, points: Array) -> tuple[Array, None]:
        found: Any = network.apply({"params": params}, images)
        return regression_loss(found, points).mean(), None

    losses = {}
    for name, pair in examples._asdict().items():
        if pair is None:
            continue
        objective, parts, optimiser = (
            (reconstruct, _RECONSTRUCTING, "reconstruction")
            if name == "unlabelled"
            else (regress, _REGRESSING, "regression")
        )
        params, adam, losses[name], _ = descend(
            lambda params: objective(params, *pair),  # noqa: B023
            _only(state.params, parts),
            getattr(state, optimiser),
            ADAM,
            learning_rate,
            axis_name,
        )
        state = state._replace(params=state.params | params, **{optimiser: adam})
    return state, losses


def _only(params: Params, parts: tuple[str, ...]) -> Params:
    return {part: params[part] for part in parts}


@dataclass(frozen=True)
class TwoStep:
    """The loop's step: augments a batch of each set, given by `Examples`' names, and updates."""

    scheme: Scheme
    config: TwoStepConfig
    precision: str

    @property
    def network(self) -> TwoStepNetwork:
        dtype = devices.compute_dtype(self.precision)
        return TwoStepNetwork(self.config.network, len(self.scheme), dtype)

    def example(self, name: str, key: Array, canvas: Array, points: Array) -> tuple[Array, Array]:
        """Returns the network's input and its target for one face of the named set."""
        size = self.config.network.input_size
        limits: AugmentConfig = (
            self.config.source_augment if name == "source" else self.config.target_augment
        )
        view_key, noise_key = jax.random.split(key)
        image, points = augment(view_key, canvas, points, self.scheme, size, limits)
        image = to_grey(image)
        if name == "unlabelled":
            return drop_pixels(noise_key, image, self.config.noise), image
        return image, to_unit(points, size)

    def __call__(
        self, state: TwoStepState, batches: dict[str, Batch], controls: Controls
    ) -> tuple[TwoStepState, Losses]:
        pairs = {}
        for name, batch in batches.items():
            keys = face_keys([*controls.seed, Examples._fields.index(name)], batch.slots)
            pairs[name] = jax.vmap(partial(self.example, name))(keys, batch.canvases, batch.points)
        with devices.products_in(self.precision):
            state, losses = two_step_update(
                self.network, state, Examples(**pairs), controls.learning_rate, devices.AXIS
            )
        loss = losses["labelled" if "labelled" in losses else "source"]
        return state, {"loss": loss} | {f"{name}_loss": value for name, value in losses.items()}
