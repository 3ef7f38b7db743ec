"""Atomic checkpoints of the training state, through Orbax."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from lmkjax.errors import LmkjaxError
from lmkjax.storage import check_format, format_tag


class Checkpoints:
    """Keeps a stage's latest state. The one before is deleted only when the next is whole.

    States pass through the host, so a run can resume on other devices.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def save(self, step: int, state: Any) -> None:
        """Stores the state after `step` steps."""
        arrays = ocp.args.StandardSave(jax.device_get(state))
        with self._manager("write") as manager:
            # Orbax meets a full disk with pages of tracebacks from its threads, so look first.
            needed = 2 * sum(leaf.nbytes for leaf in jax.tree.leaves(state)) + 2**20
            if shutil.disk_usage(self.folder).free < needed:
                raise OSError(f"the disk is full; free {needed / 1e6:.0f} MB and run again")
            manager.save(step, args=arrays, custom_metadata=format_tag("checkpoint"))

    def restore(self, initial: Any) -> tuple[int, Any]:
        """Returns the latest step and its state, or 0 and `initial` if there is none."""
        with self._manager("read") as manager:
            step = manager.latest_step()
            if step is None:
                return 0, initial
            check_format(manager.metadata(step).custom_metadata, "checkpoint", self.folder)
            like = ocp.args.StandardRestore(jax.device_get(initial))
            return step, manager.restore(step, args=like)

    @contextmanager
    def _manager(self, action: str) -> Iterator[ocp.CheckpointManager]:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        handler = ocp.StandardCheckpointHandler()
        try:
            with ocp.CheckpointManager(
                self.folder, options=options, item_handlers=handler
            ) as manager:
                yield manager
        except (OSError, ValueError) as error:
            cause = str(error).partition(" [")[0]
            raise LmkjaxError(f"{self.folder}: cannot {action} the checkpoint: {cause}") from error
