"""Several processes as one run, through `jax.distributed`. They share one file system.

Every process runs the same program. Where it writes, the first does so for all.
"""

from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from lmkjax.errors import LmkjaxError

Tree = TypeVar("Tree")

_MESSAGE_BYTES = 4096
_LOOPBACK = ("localhost:", "127.", "[::1]:")


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Joins the other processes. JAX takes what is left out from SLURM, MPI or a TPU pod."""
    # Left to itself, the coordinator listens on every interface.
    bound = coordinator if coordinator and coordinator.startswith(_LOOPBACK) else None
    try:
        jax.distributed.initialize(
            coordinator, processes, process_id, coordinator_bind_address=bound
        )
    except (ValueError, RuntimeError) as error:
        raise LmkjaxError(
            f"cannot join the other processes: {error} Outside a cluster that JAX knows, give "
            "--coordinator, --processes and --process-id"
        ) from None


def is_first() -> bool:
    """Returns whether this is the process that writes."""
    return jax.process_index() == 0


def share(count: int) -> range:
    """Returns this process's part of so many items."""
    index, parts = jax.process_index(), jax.process_count()
    return range(count * index // parts, count * (index + 1) // parts)


def from_first(tree: Tree) -> Tree:
    """Returns the first process's arrays, given arrays of their shapes."""
    return tree if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(tree)


def once(action: Callable[[], object]) -> None:
    """Does something in the first process, while all wait. If that fails, all do."""
    if jax.process_count() == 1:
        action()
        return
    # No process may still be deciding, by the files, what to do next.
    multihost_utils.sync_global_devices("once")
    message = b""
    if is_first():
        try:
            action()
        except (LmkjaxError, OSError) as error:
            message = ascii(str(error))[1:-1].encode()[:_MESSAGE_BYTES] or b"failed"
    padded = np.frombuffer(message.ljust(_MESSAGE_BYTES, b"\0"), np.uint8)
    if message := np.asarray(from_first(padded), np.uint8).tobytes().rstrip(b"\0"):
        raise LmkjaxError(message.decode("unicode_escape", "replace"))
