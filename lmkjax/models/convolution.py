"""A stride-1 convolution whose gradients are fast on the CPU.

XLA's CPU backend has fast kernels for plain NHWC convolutions alone, and JAX's own gradient rule
asks for other layouts. Here both gradients are such plain convolutions, of transposed operands.
Its bfloat16 convolutions are no faster, but its bfloat16 matrix products are. So under
`jax.default_matmul_precision("bfloat16")`, all three become matrix products.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float


def convolve(
    images: Float[Array, "batch height width inputs"],
    kernel: Float[Array, "side side inputs outputs"],
) -> Float[Array, "batch height width outputs"]:
    """Convolves images with a kernel of odd side, padding them with zeros to keep their size."""
    if jax.default_backend() != "cpu":
        return _same(images, kernel)
    rounded = jax.default_matmul_precision.value == "bfloat16" and min(kernel.shape[2:]) > 1
    return (_by_products if rounded else _by_convolutions)(images, kernel)


def project(
    x: Float[Array, "*shape inputs"], matrix: Float[Array, "inputs outputs"]
) -> Float[Array, "*shape outputs"]:
    """Returns `x @ matrix`, which is a 1x1 convolution."""
    return _projected(x, matrix) if jax.default_backend() == "cpu" else x @ matrix


def _projection_backward(inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    x, matrix = inputs
    rows, cotangents = (each.reshape(-1, each.shape[-1]) for each in (x, cotangent))
    return cotangent @ matrix.T, lax.dot_general(rows, cotangents, (((0,), (0,)), ((), ())))


_projected = jax.custom_vjp(lambda x, matrix: x @ matrix)
_projected.defvjp(lambda x, matrix: (x @ matrix, (x, matrix)), _projection_backward)


def _padded(images: Array, kernel: Array, padding: int) -> Array:
    return lax.conv_general_dilated(
        images, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def _same(images: Array, kernel: Array) -> Array:
    return _padded(images, kernel, len(kernel) // 2)


def _direct(images: Array, kernel: Array) -> Array:
    """As `_same`, but XLA has no fast kernel for a single channel, so that is a sum of shifts."""
    side, _, inputs, outputs = kernel.shape
    if min(inputs, outputs) > 1:
        return _same(images, kernel)
    taps = images if inputs == 1 else images @ kernel.reshape(side * side, inputs).T
    padded = jnp.pad(taps, [(0, 0), *[(side // 2, side // 2)] * 2, (0, 0)])
    _, height, width, _ = images.shape
    terms = []
    for tap, (y, x) in enumerate(np.ndindex(side, side)):
        near = padded[:, y : y + height, x : x + width]
        terms.append(near * kernel[None, None, y, x] if inputs == 1 else near[..., tap, None])
    return sum(terms[1:], terms[0])


def _adjoint(kernel: Array) -> Array:
    return kernel[::-1, ::-1].swapaxes(2, 3)


def _same_backward(inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    images, kernel = inputs
    # The batch takes the place of the channels, and the cotangent that of the kernel.
    for_kernel = _padded(
        images.transpose(3, 1, 2, 0), cotangent.transpose(1, 2, 0, 3), len(kernel) // 2
    )
    return _direct(cotangent, _adjoint(kernel)), for_kernel.transpose(1, 2, 0, 3)


_by_convolutions = jax.custom_vjp(_direct)
_by_convolutions.defvjp(lambda *inputs: (_direct(*inputs), inputs), _same_backward)


def _shifted(x: Array, axis: int, offset: int) -> Array:
    """Returns `x[i + offset]` for each `i` along an axis, and zeros beyond its ends."""
    padding = [(-offset, offset, 0) if each == axis else (0, 0, 0) for each in range(x.ndim)]
    return lax.pad(x, jnp.zeros((), x.dtype), padding)


def _bits(x: Array) -> Array:
    """Returns values in bfloat16, as integers: XLA would widen a bfloat16 wherever it moves one."""
    return lax.optimization_barrier(lax.bitcast_convert_type(x.astype(jnp.bfloat16), jnp.uint16))


def _neighbours(x: Array, axis: int, side: int) -> Array:
    """Returns a bfloat16 matrix with a row a pixel: its `side` neighbours along an axis."""
    bits = _bits(x)
    rows = jnp.concatenate([_shifted(bits, axis, at - side // 2) for at in range(side)], axis=-1)
    return lax.bitcast_convert_type(rows, jnp.bfloat16).reshape(-1, rows.shape[-1])


def _products(images: Array, kernel: Array) -> Array:
    """Applies all the kernel's rows in one product, and adds each result in at its row's offset.

    That copies the images `side` times, where whole patches would take `side²` copies.
    """
    side, _, inputs, _ = kernel.shape
    matrix = kernel.astype(jnp.bfloat16).transpose(1, 2, 0, 3).reshape(side * inputs, -1)
    rows = jnp.dot(_neighbours(images, 2, side), matrix, preferred_element_type=jnp.float32)
    rows = rows.reshape(*images.shape[:3], side, -1)
    first, *rest = (_shifted(rows[..., at, :], 1, at - side // 2) for at in range(side))
    return sum(rest, first).astype(images.dtype)


def _products_backward(inputs: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    images, kernel = inputs
    side = len(kernel)
    # With the channels first, this is the plain product for which every XLA has its fast kernel.
    bits = _bits(images).transpose(3, 0, 1, 2)
    columns = jnp.concatenate([_shifted(bits, 2, at - side // 2) for at in range(side)])
    columns = lax.bitcast_convert_type(columns, jnp.bfloat16).reshape(len(columns), -1)
    pairs = jnp.dot(columns, _neighbours(cotangent, 2, side), preferred_element_type=jnp.float32)
    for_kernel = pairs.reshape(side, images.shape[-1], side, -1).swapaxes(1, 2)[:, ::-1]
    return _products(cotangent, _adjoint(kernel)), for_kernel.astype(kernel.dtype)


_by_products = jax.custom_vjp(_products)
_by_products.defvjp(lambda *inputs: (_products(*inputs), inputs), _products_backward)
