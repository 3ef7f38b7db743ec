"""The network of Frade and Nascimento: an encoder, its mirror image, and a regressor."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float

from lmkjax.config import RegressorConfig
from lmkjax.models.layers import Conv, max_pool, upsample

POOLS = 2
"""How many of the encoder's convolutions, from the first, are followed by pooling."""


class ConvRelu(nn.Module):
    """A 3x3 convolution, a bias that starts at `offset`, a ReLU, and perhaps pooling."""

    width: int
    offset: float = 0.0
    pools: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        bias = self.param("bias", nn.initializers.constant(self.offset), (self.width,))
        x = Conv(self.width, initialiser=nn.initializers.he_normal())(x)
        # Pooling first gives the same result, from a quarter of the work.
        x = max_pool(x) if self.pools else x
        return nn.relu(x + bias.astype(x.dtype)[None, None, None])


class Encoder(nn.Module):
    """Takes grey images to their codes."""

    config: RegressorConfig

    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = x * 4 - 2
        for index, width in enumerate(self.config.widths):
            x = ConvRelu(width, pools=index < POOLS)(x)
        return nn.relu(nn.Dense(self.config.code, dtype=x.dtype)(x.reshape(len(x), -1)))


class Painter(nn.Module):
    """Takes a map of features to a grey image, doubling its size before the last convolutions."""

    widths: tuple[int, ...]
    doublings: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        # A ReLU that starts at mid-grey is alive at every pixel.
        layers = [*map(ConvRelu, self.widths), ConvRelu(1, offset=0.5)]
        for index, layer in enumerate(layers):
            x = layer(upsample(x) if index >= len(layers) - self.doublings else x)
        return x.astype(jnp.float32)


class Decoder(nn.Module):
    """The encoder's mirror image."""

    config: RegressorConfig

    @nn.compact
    def __call__(self, code: Array) -> Array:
        *widths, last = self.config.widths
        side = self.config.input_size // 2**POOLS
        x = nn.relu(nn.Dense(side * side * last, dtype=code.dtype)(code))
        return Painter(tuple(widths[::-1]), POOLS)(x.reshape(-1, side, side, last))


class TwoStepNetwork(nn.Module):
    """Maps grey images in 0..1 to points in -1..1, or, by `reconstruct`, to themselves.

    Its parameters are `encoder`, `regressor` and `decoder`. Finding points needs the first two.

    Attributes:
        config: The network's shape.
        points: The number of points, K.
        dtype: The type of the activations. Weights and results are float32.
    """

    config: RegressorConfig
    points: int
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        self.encoder = Encoder(self.config)
        self.decoder = Decoder(self.config)
        self.regressor = nn.Dense(2 * self.points)

    def __call__(self, images: Float[Array, "batch size size 1"]) -> Float[Array, "batch points 2"]:
        code = self.encoder(images.astype(self.dtype))
        return jnp.tanh(self.regressor(code)).reshape(len(images), self.points, 2)

    def reconstruct(
        self, images: Float[Array, "batch size size 1"]
    ) -> Float[Array, "batch size size 1"]:
        """Returns the images as the decoder draws them from their codes."""
        return self.decoder(self.encoder(images.astype(self.dtype)))

    def both(self, images: Float[Array, "batch size size 1"]) -> tuple[Array, Array]:
        """Returns points and reconstructions. `init` by this method makes all three parts."""
        return self(images), self.reconstruct(images)
