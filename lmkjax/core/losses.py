"""The losses of both methods.

The adaptive wing loss (Wang, Bo and Fuxin, 2019) is equation 1 of Chia and Ding.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from lmkjax.config import LossConfig


def adaptive_wing(
    prediction: Float[Array, "*shape"],
    target: Float[Array, "*shape"],
    *,
    alpha: float = 2.1,
    omega: float = 14.0,
    epsilon: float = 1.0,
    theta: float = 0.5,
) -> Float[Array, "*shape"]:
    """Returns the adaptive wing loss of every cell, unreduced.

    With error `e = |target - prediction|`, the loss is `ω ln(1 + (e / ε)^(α - target))` below
    `θ`, and from there on the tangent at `θ`, which the paper writes as `A e - C`.

    >>> round(float(adaptive_wing(jnp.array(0.75), jnp.array(1.0))), 3)
    2.757
    """
    error = jnp.abs(target - prediction)
    exponent = alpha - target
    # Both branches share one power, taken by exp and log, which is far cheaper than `**`.
    # The floor keeps the gradient of the logarithm finite at zero error.
    curved = jnp.clip(error, 1e-12, theta)
    power = jnp.exp(exponent * jnp.log(curved / epsilon))
    slope = exponent * power / ((1 + power) * theta)
    return omega * (jnp.log1p(power) + slope * (jnp.maximum(error, theta) - theta))


def weight_map(
    target: Float[Array, "*batch height width maps"], *, weight: float = 10.0
) -> Float[Array, "*batch height width maps"]:
    """Returns `1 + weight` where the 3x3 dilation of the target exceeds 0.2, and 1 elsewhere."""
    height, width, _ = target.shape[-3:]
    padded = jnp.pad(target > 0.2, [(0, 0)] * (target.ndim - 3) + [(1, 1), (1, 1), (0, 0)])
    rows = padded[..., :height, :, :] | padded[..., 1:-1, :, :] | padded[..., 2:, :, :]
    near = rows[..., :width, :] | rows[..., 1:-1, :] | rows[..., 2:, :]
    return 1.0 + weight * near.astype(target.dtype)


def heatmap_loss(
    stacks: Float[Array, "stacks height width maps"],
    target: Float[Array, "height width maps"],
    known: Bool[Array, " maps"],
    config: LossConfig,
) -> Float[Array, ""]:
    """Returns one face's weighted loss: the mean over cells and maps, summed over stacks.

    Maps that are not `known` add nothing.
    """
    weights = weight_map(target, weight=config.foreground_weight) * known[None, None]

    def stack_loss(prediction: Array) -> Array:
        cells = adaptive_wing(
            prediction,
            target,
            alpha=config.alpha,
            omega=config.omega,
            epsilon=config.epsilon,
            theta=config.theta,
        )
        return jnp.mean(cells * weights)

    return jax.vmap(stack_loss)(stacks).sum()


def reconstruction_loss(
    drawn: Float[Array, "*batch height width channels"],
    image: Float[Array, "*batch height width channels"],
) -> Float[Array, "*batch"]:
    """Returns each image's `‖image - drawn‖²`, equation 1 of Frade and Nascimento."""
    return jnp.square(image - drawn).sum(axis=(-3, -2, -1))


def regression_loss(
    prediction: Float[Array, "*batch points 2"], truth: Float[Array, "*batch points 2"]
) -> Float[Array, "*batch"]:
    """Returns each face's mean absolute error, their equation 2. A missing point adds nothing.

    >>> float(regression_loss(jnp.zeros((2, 2)), jnp.array([[1.0, -3.0], [jnp.nan, jnp.nan]])))
    1.0
    """
    errors = jnp.abs(prediction - jnp.nan_to_num(truth))
    return jnp.where(jnp.isfinite(truth), errors, 0.0).mean(axis=(-2, -1))
