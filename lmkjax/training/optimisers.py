"""Update rules and schedules.

The learning rate is an input of the step and no part of the update rule, so that teacher and
student share one compiled step.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.typing import ArrayLike

from lmkjax.config import OptimiserConfig, ScheduleConfig

# Under the root, a tiny term keeps the update itself differentiable where a gradient is zero.
ADAM = optax.adam(1.0, eps_root=1e-20)
"""Adam at a learning rate of 1."""


def descend(
    objective: Callable[[Any], tuple[Array, Any]],
    params: Any,
    state: optax.OptState,
    rule: optax.GradientTransformation,
    learning_rate: ArrayLike,
    axis_name: str | None,
) -> tuple[Any, optax.OptState, Array, Any]:
    """Takes one step down an objective, whose gradient is averaged over `axis_name`.

    Returns the new parameters, the rule's new state, and both of the objective's results.
    """
    (loss, extra), gradients = jax.value_and_grad(objective, has_aux=True)(params)
    if axis_name:
        loss, gradients = lax.pmean((loss, gradients), axis_name)
    updates, state = rule.update(gradients, state, params)
    return optax.apply_updates(params, optax.tree.scale(learning_rate, updates)), state, loss, extra


def update_rule(config: OptimiserConfig) -> optax.GradientTransformation:
    """Returns the optimiser at a learning rate of 1."""

    def kernels(params: Any) -> Any:
        return jax.tree.map(lambda x: x.ndim > 1, params)

    def convolutions(params: Any) -> Any:
        axes = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
        return jax.tree.map(lambda x: axes if x.ndim == 4 else None, params)

    if config.name == "muon":
        # Muon orthogonalises the convolutions' updates, and leaves the rest to Adam.
        return optax.contrib.muon(
            1.0,
            weight_decay=config.weight_decay,
            muon_weight_dimension_numbers=convolutions,
            consistent_rms=0.2,
        )
    direction = (
        optax.scale_by_adam()
        if config.name == "adamw"
        else optax.scale_by_rms(decay=0.99, eps_in_sqrt=False)
    )
    decay = optax.add_decayed_weights(config.weight_decay, kernels)
    return optax.chain(direction, decay, optax.scale(-1.0))


def learning_rates(config: ScheduleConfig, faces: int, batch_size: int) -> np.ndarray:
    """Returns the learning rate of every step of a stage that trains on so many faces."""
    steps = math.ceil(config.epochs * faces / batch_size)
    if config.step_limits:
        steps = int(np.clip(steps, *config.step_limits))
    steps = config.steps or steps
    if config.drops is None:
        decay = optax.linear_schedule(1.0, 0.0, steps)
    else:
        # However many steps there are, they stand for `epochs`.
        drops = {round(steps * epoch / config.epochs): 0.1 for epoch in config.drops}
        decay = optax.piecewise_constant_schedule(1.0, drops)
    step = jnp.arange(steps)
    warmup = (step + 1) / max(config.warmup * steps, 1)
    return np.asarray(config.learning_rate * jnp.minimum(warmup, decay(step)), np.float32)


def averaging_rates(share: float, steps: int) -> np.ndarray:
    """Returns how far each step moves the average of the weights towards the latest ones.

    The average spans about `share` of the steps taken so far.
    """
    return (1 / np.maximum(share * np.arange(1, steps + 1), 1)).astype(np.float32)
