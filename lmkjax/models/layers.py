"""Layers that the networks share. Images are `[batch, height, width, channels]`."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn.initializers import Initializer

from lmkjax.core.geometry import pixel_grid
from lmkjax.models.convolution import convolve, project

Norm = Callable[..., nn.Module]
"""Makes a normalisation layer, already set for training or inference."""


class Conv(nn.Module):
    """A convolution without bias, computed in the type of its input."""

    width: int
    side: int = 3
    stride: int = 1
    initialiser: Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = (self.side, self.side, x.shape[-1], self.width)
        # Flax traces the initialiser in every `apply` too, and a random one is slow to trace.
        initialiser = self.initialiser if self.is_initializing() else nn.initializers.zeros
        kernel = self.param("kernel", initialiser, shape).astype(x.dtype)
        if self.stride > 1:
            layout = ("NHWC", "HWIO", "NHWC")
            strides = (self.stride, self.stride)
            return lax.conv_general_dilated(x, kernel, strides, "SAME", dimension_numbers=layout)
        return project(x, kernel[0, 0]) if self.side == 1 else convolve(x, kernel)


class ConvNormRelu(nn.Module):
    """A convolution, a normalisation and a ReLU."""

    width: int
    norm: Norm
    side: int = 3
    stride: int = 1

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return nn.relu(self.norm()(Conv(self.width, self.side, self.stride)(x)))


class LightBlock(nn.Module):
    """One 3x3 convolution, plus the input where the widths agree."""

    width: int
    norm: Norm

    @nn.compact
    def __call__(self, x: Array) -> Array:
        y = ConvNormRelu(self.width, self.norm)(x)
        return x + y if x.shape == y.shape else y


class PaperBlock(nn.Module):
    """Three chained pre-activation 3x3 convolutions, concatenated, plus the input.

    They have a half, a quarter and a quarter of the width (Bulat and Tzimiropoulos, 2017).
    """

    width: int
    norm: Norm

    @nn.compact
    def __call__(self, x: Array) -> Array:
        chain = [x]
        for divisor in (2, 4, 4):
            chain.append(Conv(self.width // divisor)(nn.relu(self.norm()(chain[-1]))))
        if x.shape[-1] != self.width:
            x = Conv(self.width, side=1)(nn.relu(self.norm()(x)))
        return x + jnp.concatenate(chain[1:], axis=-1)


def _tiles(x: Array) -> Array:
    batch, height, width, channels = x.shape
    return x.reshape(batch, height // 2, 2, width // 2, 2, channels)


def average_pool(x: Array) -> Array:
    """Halves the resolution. A reshape trains far faster on the CPU than `nn.avg_pool`."""
    return _tiles(x).mean(axis=(2, 4))


def max_pool(x: Array) -> Array:
    """Halves the resolution by the maximum of each 2x2 tile."""
    # The gradient of `max` counts ties, which takes longer than the convolution before it.
    for axis in (2, 3):
        first, second = jnp.unstack(_tiles(x) if axis == 2 else x, axis=axis)
        x = jnp.where(first >= second, first, second)
    return x


def space_to_depth(x: Array) -> Array:
    """Halves the resolution by stacking each 2x2 tile's channels."""
    tiles = _tiles(x).swapaxes(2, 3)
    return tiles.reshape(*tiles.shape[:3], -1)


@jax.custom_vjp
def upsample(x: Array) -> Array:
    """Doubles the resolution by nearest neighbour."""
    return x.repeat(2, axis=1).repeat(2, axis=2)


def _tile_sums(x: Array) -> Array:
    """The gradient of `upsample`, as additions that fuse, where JAX's own is two reductions."""
    tiles = _tiles(x)
    return (tiles[:, :, 0, :, 0] + tiles[:, :, 0, :, 1]) + (
        tiles[:, :, 1, :, 0] + tiles[:, :, 1, :, 1]
    )


upsample.defvjp(lambda x: (upsample(x), None), lambda _, cotangent: (_tile_sums(cotangent),))


def with_coordinates(x: Array, boundary: Array | None = None) -> Array:
    """Appends channels of x, y and radius, and, given a boundary map, of x and y on it."""
    size = x.shape[1]
    xy = jnp.broadcast_to(pixel_grid(size) * (2 / (size - 1)) - 1, (*x.shape[:3], 2))
    channels = [xy, jnp.sqrt(jnp.square(xy).mean(axis=-1, keepdims=True))]
    if boundary is not None:
        channels.append(jnp.where(boundary[..., None] > 0.05, xy, 0.0))
    return jnp.concatenate([x, *(channel.astype(x.dtype) for channel in channels)], axis=-1)
