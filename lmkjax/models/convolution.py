"""A stride-1 convolution whose gradients are fast on the CPU.

XLA's CPU backend has fast kernels for plain NHWC convolutions alone, and JAX's own gradient rule
asks for other layouts. Here both gradients are such plain convolutions, of transposed operands.
"""

import jax
from jax import Array, lax
from jaxtyping import Float


def convolve(
    images: Float[Array, "batch height width inputs"],
    kernel: Float[Array, "side side inputs outputs"],
) -> Float[Array, "batch height width outputs"]:
    """Convolves images with a kernel of odd side, padding them with zeros to keep their size."""
    return (_same_on_cpu if jax.default_backend() == "cpu" else _same)(images, kernel)


def _padded(images: Array, kernel: Array, padding: int) -> Array:
    return lax.conv_general_dilated(
        images, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def _same(images: Array, kernel: Array) -> Array:
    return _padded(images, kernel, len(kernel) // 2)


def _forward(images: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return _same(images, kernel), (images, kernel)


def _backward(inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    images, kernel = inputs
    for_images = _same(cotangent, kernel[::-1, ::-1].swapaxes(2, 3))
    # The batch takes the place of the channels, and the cotangent that of the kernel.
    for_kernel = _padded(
        images.transpose(3, 1, 2, 0), cotangent.transpose(1, 2, 0, 3), len(kernel) // 2
    )
    return for_images, for_kernel.transpose(1, 2, 0, 3)


_same_on_cpu = jax.custom_vjp(_same)
_same_on_cpu.defvjp(_forward, _backward)
