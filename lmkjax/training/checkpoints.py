"""Atomic checkpoints of the training state, through Orbax."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from lmkjax import hosts
from lmkjax.errors import LmkjaxError
from lmkjax.storage import check_format, format_tag


class Checkpoints:
    """Keeps a stage's latest state. The one before is deleted only when the next is whole.

    States pass through the host, so a run can resume on other devices. Of several processes, the
    first alone reads and writes.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def save(self, step: int, state: Any) -> None:
        """Stores the state after `step` steps."""
        hosts.once(partial(self._write, step, jax.device_get(state)))

    def restore(self, initial: Any) -> tuple[int, Any]:
        """Returns the latest step and its state, or 0 and `initial` if there is none."""
        found = [(0, jax.device_get(initial))]
        hosts.once(lambda: found.append(self._read(found[0][1])))
        step, state = hosts.from_first(found[-1])
        return int(step), state

    def _write(self, step: int, state: Any) -> None:
        arrays = ocp.args.StandardSave(state)
        with self._manager("write") as manager:
            # Orbax meets a full disk with pages of tracebacks from its threads, so look first.
            needed = 2 * sum(leaf.nbytes for leaf in jax.tree.leaves(state)) + 2**20
            if shutil.disk_usage(self.folder).free < needed:
                raise OSError(f"the disk is full; free {needed / 1e6:.0f} MB and run again")
            manager.save(step, args=arrays, custom_metadata=format_tag("checkpoint"))

    def _read(self, initial: Any) -> tuple[int, Any]:
        with self._manager("read") as manager:
            step = manager.latest_step()
            if step is None:
                return 0, initial
            check_format(manager.metadata(step).custom_metadata, "checkpoint", self.folder)
            like = ocp.args.StandardRestore(initial)
            return step, manager.restore(step, args=like)

    @contextmanager
    def _manager(self, action: str) -> Iterator[ocp.CheckpointManager]:
        alone = ocp.options.MultiprocessingOptions(active_processes={0})
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            create=False,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=True,
            multiprocessing_options=alone,
        )
        handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with ocp.CheckpointManager(
                self.folder, options=options, item_handlers=handler
            ) as manager:
                yield manager
        except (OSError, ValueError) as error:
            cause = str(error).partition(" [")[0]
            raise LmkjaxError(f"{self.folder}: cannot {action} the checkpoint: {cause}") from error
