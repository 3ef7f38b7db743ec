"""The stacked hourglass (Newell et al., 2016), as the adaptive wing loss paper builds it.

`NetworkConfig.layers` chooses between that paper's layers, lighter ones in the same frame, and
those lighter ones on a ResNet's way down.
"""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float

from lmkjax.config import NetworkConfig
from lmkjax.models.convolution import project
from lmkjax.models.layers import (
    Conv,
    ConvNormRelu,
    LightBlock,
    Norm,
    PaperBlock,
    average_pool,
    space_to_depth,
    upsample,
    with_coordinates,
)
from lmkjax.models.resnet import ResNet

MIN_FEATURES = 64
"""The fewest channels from which the maps are read, however narrow the hourglass."""


class Stem(nn.Module):
    """Takes an image to `width` channels at a quarter of its resolution."""

    width: int
    paper: bool
    norm: Norm

    @nn.compact
    def __call__(self, x: Array) -> Array:
        if self.paper:
            x = ConvNormRelu(64, self.norm, side=7, stride=2)(with_coordinates(x))
            x = average_pool(PaperBlock(128, self.norm)(x))
            return PaperBlock(self.width, self.norm)(PaperBlock(128, self.norm)(x))
        x = ConvNormRelu(16, self.norm, side=4, stride=2)(x)
        x = ConvNormRelu(self.width, self.norm, side=1)(space_to_depth(x))
        return LightBlock(self.width, self.norm)(x)


class Hourglass(nn.Module):
    """Halves the resolution once for each width after the first, and comes back up.

    The features at the bottom, which end its encoder, are sown as `code`.
    """

    widths: tuple[int, ...]
    paper: bool
    norm: Norm

    @nn.compact
    def __call__(self, x: Array) -> Array:
        width, inner, *deeper = self.widths
        block = partial(PaperBlock if self.paper else LightBlock, norm=self.norm)
        low = block(inner)(average_pool(x))
        if not self.paper:
            low = block(inner)(low)
        if deeper:
            low = Hourglass(self.widths[1:], self.paper, self.norm)(low)
        else:
            low = block(inner)(low)
            self.sow("intermediates", "code", low)
        if self.paper:
            return block(width)(x) + upsample(block(width)(low))
        return block(width)(x + upsample(ConvNormRelu(width, self.norm, side=1)(low)))


class ResNetHourglass(nn.Module):
    """An hourglass from image to features, whose upper levels go down through a ResNet."""

    widths: tuple[int, ...]
    norm: Norm

    @nn.compact
    def __call__(self, images: Array) -> Array:
        def narrowed(x: Array, level: int) -> Array:
            return ConvNormRelu(self.widths[level], self.norm, side=1)(x)

        *upper, low = ResNet(len(self.widths), self.norm, name="encoder")(images)
        x, lower = narrowed(low, len(upper)), self.widths[len(upper) :]
        if len(lower) > 1:
            x = Hourglass(lower, False, self.norm)(x)
        else:
            self.sow("intermediates", "code", x)
        for level, skip in reversed(list(enumerate(upper))):
            x = narrowed(skip, level) + upsample(narrowed(x, level))
            x = LightBlock(self.widths[level], self.norm)(x)
        return x


class StackedHourglass(nn.Module):
    """Maps RGB images in 0..1 to every stack's heatmaps: one a point, and the boundary last.

    Attributes:
        config: The network's shape.
        points: The number of points, K.
        dtype: The type of the activations. Weights and heatmaps are float32.
        axis_name: The mapped axis over which batch statistics are shared in training.
    """

    config: NetworkConfig
    points: int
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None

    @nn.compact
    def __call__(
        self, images: Float[Array, "batch size size 3"], train: bool = False
    ) -> Float[Array, "stacks batch size//4 size//4 maps"]:
        norm = partial(
            nn.BatchNorm, not train, momentum=0.9, dtype=self.dtype, axis_name=self.axis_name
        )
        paper, widths = self.config.layers == "paper", self.config.widths
        width = widths[0]
        if resnet := self.config.layers == "resnet18":
            x = ResNetHourglass(widths, norm, name="resnet")(images.astype(self.dtype))
        else:
            x = Stem(width, paper, norm)((images * 4 - 2).astype(self.dtype))
        stacks: list[Array] = []
        for index in range(self.config.stacks):
            if paper:
                boundary = stacks[-1][..., -1] if stacks else None
                features = Conv(width, side=1)(with_coordinates(x, boundary))
                features = PaperBlock(width, norm)(Hourglass(widths, paper, norm)(features))
            else:
                features = x if resnet and not index else Hourglass(widths, paper, norm)(x)
            features = ConvNormRelu(max(width, MIN_FEATURES), norm, side=1)(features)
            # Starting from empty maps, which is most of every target, saves the first epochs.
            head = nn.Dense(
                self.points + 1,
                kernel_init=nn.initializers.zeros,
                dtype=self.dtype,
                dot_general=lambda x, kernel, *_, **__: project(x, kernel),
            )
            stacks.append(head(features))
            if index + 1 < self.config.stacks:
                x = x + Conv(width, side=1)(features) + Conv(width, side=1)(stacks[-1])
        return jnp.stack(stacks).astype(jnp.float32)
