"""ResNet-18 (He et al., 2016) up to its third stage, laid out to take timm's weights."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lmkjax.models.convolution import project
from lmkjax.models.layers import Conv, Norm, space_to_depth

STAGE_WIDTHS = (64, 128, 256)
"""Channels at a quarter, an eighth and a sixteenth of the input's side."""
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32, ndmin=4)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32, ndmin=4)


class FixedStem(nn.Module):
    """The first convolution, with its normalisation folded in, and the pooling.

    Its weights are in the collection `fixed`, which training leaves alone: its gradients would be
    the slowest of the network.
    """

    @nn.compact
    def __call__(self, x: Array) -> Array:
        width = STAGE_WIDTHS[0]
        kernel = self.variable("fixed", "kernel", jnp.zeros, (7, 7, 3, width)).value
        bias = self.variable("fixed", "bias", jnp.zeros, (1, 1, 1, width)).value
        x = lax.conv_general_dilated(
            x,
            kernel.astype(x.dtype),
            window_strides=(2, 2),
            padding=[(3, 3)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        pooled = nn.max_pool(x, (3, 3), strides=(2, 2), padding=[(1, 1)] * 2)
        return nn.relu(pooled + bias.astype(x.dtype))


class HalvingConv(nn.Module):
    """A convolution of stride 2, centred on the even pixels as PyTorch's is.

    It is one product over patches, which trains far faster on the CPU than a strided convolution.
    """

    width: int
    side: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = (self.side, self.side, x.shape[-1], self.width)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape).astype(x.dtype)
        phases, size = jnp.split(space_to_depth(x), 4, axis=-1), x.shape[1] // 2

        def neighbour(down: int, right: int) -> Array:
            before = [(0, 0), (int(down < 0), 0), (int(right < 0), 0), (0, 0)]
            return jnp.pad(phases[down % 2 * 2 + right % 2], before)[:, :size, :size]

        offsets = range(-(self.side // 2), self.side // 2 + 1)
        patches = jnp.concatenate([neighbour(i, j) for i in offsets for j in offsets], axis=-1)
        return project(patches, kernel.reshape(-1, self.width))


class BasicBlock(nn.Module):
    """Two 3x3 convolutions, plus the input. A block that widens also halves the resolution."""

    width: int
    norm: Norm

    @nn.compact
    def __call__(self, x: Array) -> Array:
        halves = x.shape[-1] != self.width
        y = (HalvingConv if halves else Conv)(self.width, 3, name="conv1")(x)
        y = nn.relu(self.norm(name="bn1")(y))
        y = self.norm(name="bn2")(Conv(self.width, name="conv2")(y))
        if halves:
            x = self.norm(name="downsample.1")(HalvingConv(self.width, 1, name="downsample.0")(x))
        return nn.relu(x + y)


class ResNet(nn.Module):
    """Maps RGB images in 0..1 to the features of each of its first stages."""

    stages: int
    norm: Norm

    @nn.compact
    def __call__(self, images: Array) -> list[Array]:
        x = ((images - IMAGENET_MEAN) / IMAGENET_DEVIATION).astype(images.dtype)
        x, stages = FixedStem(name="stem")(x), []
        for number, width in enumerate(STAGE_WIDTHS[: self.stages], 1):
            for index in range(2):
                x = BasicBlock(width, self.norm, name=f"layer{number}.{index}")(x)
            stages.append(x)
        return stages
