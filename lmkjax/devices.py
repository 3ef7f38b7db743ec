"""Maps pure per-device functions over the devices, and picks their precision."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike

AXIS = "devices"
"""The name under which steps reach the other devices, as in `lax.pmean(x, AXIS)`."""

Tree = TypeVar("Tree")


def settled(precision: str) -> str:
    """Returns a precision, with `auto` replaced by the fastest one on this machine."""
    if precision != "auto":
        return precision
    if jax.default_backend() != "cpu":
        return "bfloat16"
    # Without instructions for them, bfloat16 products are slower than float32 ones.
    cpu = Path("/proc/cpuinfo")
    return "mixed" if cpu.exists() and "avx512_bf16" in cpu.read_text() else "float32"


def compute_dtype(precision: str) -> DTypeLike:
    """Returns the type of the activations."""
    return jnp.dtype("bfloat16" if settled(precision) == "bfloat16" else "float32")


def products_in(precision: str) -> AbstractContextManager[Any]:
    """Returns the context in which to trace a network, so that its convolutions take it."""
    return jax.default_matmul_precision(None if settled(precision) == "float32" else "bfloat16")


def device_count(batch_size: int) -> int:
    """Returns the most local devices that share a batch evenly."""
    return max(n for n in range(1, jax.local_device_count() + 1) if batch_size % n == 0)


def replicate(tree: Tree, count: int) -> Tree:
    """Puts a copy of a tree on each of `count` devices. Its arrays keep their shapes."""
    mesh = Mesh(np.array(jax.local_devices()[:count]), (AXIS,))
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec()))


def _split(batch: Tree, count: int, axis: int = 0) -> Tree:
    return jax.tree.map(
        lambda x: x.reshape(*x.shape[:axis], count, -1, *x.shape[axis + 1 :]), batch
    )


def map_steps(step: Callable[..., Any], count: int) -> Callable[..., Any]:
    """Scans `step(state, batch, controls)` over many batches, on each device's share of them.

    The result takes the state, which is donated, and the batches and the controls of its steps,
    stacked. It returns the last state and the stacked metrics. What the step returns must be the
    same on every device.
    """

    def scanned(state: Any, batches: Any, controls: Any) -> Any:
        if len(jax.tree.leaves(controls)[0]) > 1:
            return lax.scan(lambda state, inputs: step(state, *inputs), state, (batches, controls))
        # Inside a scan, even of one step, strided convolutions train slowly on the CPU.
        state, metrics = step(state, *jax.tree.map(lambda x: x[0], (batches, controls)))
        return state, jax.tree.map(lambda x: x[None], metrics)

    mapped = jax.pmap(scanned, AXIS, in_axes=(None, 1, None), out_axes=None, donate_argnums=0)
    return lambda state, batches, controls: mapped(state, _split(batches, count, 1), controls)


def map_batch(function: Callable[..., Any], count: int) -> Callable[..., Any]:
    """Maps `function(shared, batch)` over devices, and joins its results as NumPy arrays."""
    mapped = jax.pmap(function, AXIS, in_axes=(None, 0))

    def joined(shared: Any, batch: Any) -> Any:
        results = mapped(shared, _split(batch, count))
        return jax.tree.map(lambda x: np.asarray(x).reshape(-1, *x.shape[2:]), results)

    return joined
