"""Maps pure per-device functions over the devices, and picks their precision."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import starmap
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike

from lmkjax.errors import LmkjaxError

AXIS = "devices"
"""The name under which steps reach the other devices, as in `lax.pmean(x, AXIS)`."""

ACCELERATOR_BATCH = 8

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
    # Left to itself, a GPU rounds the operands of float32 products to 10 bits.
    exact = None if jax.default_backend() == "cpu" else "float32"
    return jax.default_matmul_precision(exact if settled(precision) == "float32" else "bfloat16")


def feeders() -> int:
    """Returns how many threads it takes to keep the devices busy with images."""
    return 2 if jax.default_backend() == "cpu" else min(os.cpu_count() or 1, 8)


def device_count(batch_size: int) -> int:
    """Returns the most local devices that share a process's part of a batch evenly."""
    if jax.process_count() > 1 and batch_size % jax.device_count():
        raise LmkjaxError(
            f"a batch of {batch_size} does not divide among the {jax.device_count()} devices of "
            "all processes; set its batch_size to a multiple of that"
        )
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


def map_items(function: Callable[..., Any], cpu_batch: int) -> Callable[..., Any]:
    """Maps `function(shared, batch)` over one or more items, on local devices, to NumPy arrays.

    Items are trees of arrays. A device gets a full batch of them or a single one, so that no count
    of items compiles anew. An accelerator's batch is `ACCELERATOR_BATCH` times a CPU's.
    """
    mapped = jax.pmap(function, AXIS, in_axes=(None, 0), devices=jax.local_devices())
    count, cpu = jax.local_device_count(), jax.default_backend() == "cpu"
    full = count * cpu_batch * (1 if cpu else ACCELERATOR_BATCH)

    def joined(shared: Any, items: Sequence[Any]) -> Any:
        # A CPU pays for every item that pads a batch, and an accelerator for every call.
        if cpu:
            batched = len(items) // full * full if len(items) >= 2 * full else 0
        else:
            batched = len(items) - (len(items) % full if len(items) % full <= 2 else 0)
        spans = [(at, full) for at in range(0, batched, full)]
        spans += [(at, count) for at in range(batched, len(items), count)]

        def call(start: int, size: int) -> Any:
            batch = list(items[start : start + size])
            batch += batch[:1] * (size - len(batch))
            result = mapped(shared, _split(jax.tree.map(_stack, *batch), count))
            return jax.block_until_ready(result) if cpu else result

        # Two calls side by side fill a CPU's cores better than one call's threads do.
        if cpu and len(spans) > 1:
            with ThreadPoolExecutor(feeders()) as pool:
                parts = list(pool.map(call, *zip(*spans, strict=True)))
        else:
            parts = list(starmap(call, spans))
        return jax.tree.map(lambda *each: _join(each)[: len(items)], *parts)

    return joined


def _stack(*arrays: np.ndarray) -> np.ndarray:
    return np.stack(arrays)


def _join(parts: Sequence[jax.Array]) -> np.ndarray:
    return np.concatenate([np.asarray(part).reshape(-1, *part.shape[2:]) for part in parts])
