"""The one training loop. It knows nothing of the step that it runs."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from lmkjax import devices, hosts
from lmkjax.config import RuntimeConfig
from lmkjax.data.streams import map_ahead
from lmkjax.errors import LmkjaxError
from lmkjax.progress import progress_bar
from lmkjax.storage import append_line, read_lines, write_lines
from lmkjax.training.checkpoints import Checkpoints

logger = logging.getLogger(__name__)

METRICS_FILE = "metrics.jsonl"

_mapped = cache(devices.map_steps)


@dataclass(frozen=True)
class Task:
    """What the loop runs.

    Attributes:
        name: What messages call it.
        step: A hashable, pure `(state, batch, controls) -> (state, metrics)` for one device.
        steps: How many steps to take.
        batch_size: The length of a batch, which the devices share.
        inputs: The batch and controls of a step. They depend on its number alone, which is what
            makes a resumed run equal an unbroken one.
        validate: Figures for a state on held-out data, if there are any.
        scan: How many steps one call to the devices takes.
    """

    name: str
    step: Callable[..., Any]
    steps: int
    batch_size: int
    inputs: Callable[[int], tuple[Any, Any]]
    validate: Callable[[Any], Mapping[str, float]]
    scan: int = 1

    def stacked_inputs(self, steps: range) -> tuple[range, Any]:
        """Returns some steps, and their inputs with a leading axis of steps."""
        return steps, jax.tree.map(_stacked, *map(self.inputs, steps))


def _stacked(*arrays: ArrayLike) -> np.ndarray:
    return np.stack(arrays) if len(arrays) > 1 else np.asarray(arrays[0])[None]


def take_steps(task: Task, state: Any, steps: range) -> Iterator[tuple[range, Any, Any]]:
    """Yields the steps of each call to the devices, the state after them, and their metrics.

    The next call uses a state up. Inputs are made in the background meanwhile.
    """
    step_on_devices = _mapped(task.step, devices.device_count(task.batch_size))
    calls = (steps[at : at + task.scan] for at in range(0, len(steps), task.scan))
    before = None
    for taken, inputs in map_ahead(task.stacked_inputs, calls, devices.feeders()):
        state, metrics = step_on_devices(state, *inputs)
        # Waiting for the call before keeps the devices busy and a progress bar honest.
        jax.block_until_ready(before)
        before = metrics
        yield taken, state, metrics


def train(task: Task, initial: Any, folder: Path, config: RuntimeConfig) -> Any:
    """Runs a task from its latest checkpoint in `folder`, and returns the last state."""
    checkpoints, journal = Checkpoints(folder / "checkpoints"), folder / METRICS_FILE
    start, state = checkpoints.restore(initial)
    lines = [line for line in read_lines(journal) if line["step"] <= start]
    hosts.once(lambda: write_lines(journal, iter(lines)))
    earlier = lines[-1]["seconds"] if lines else 0.0
    if start:
        logger.info("%s: carrying on from step %d", task.name, start)

    count = devices.device_count(task.batch_size)
    if count < jax.local_device_count():
        logger.warning("A batch of %d divides among only %d devices.", task.batch_size, count)
    # The copy on the host parts any arrays that the state holds twice, as donation needs.
    state = devices.replicate(jax.tree.map(np.array, state), count)
    recent: list[dict[str, Any]] = []
    began = time.perf_counter()

    with progress_bar(task.name, task.steps, start) as advance:
        for steps, state, metrics in take_steps(task, state, range(start, task.steps)):  # noqa: B020
            recent.append(metrics)
            advance(len(steps))
            step = steps.stop
            saving = step % config.checkpoint_every < len(steps) or step == task.steps
            if not (saving or step % config.log_every < len(steps)):
                continue

            figures = jax.tree.map(lambda *x: float(np.hstack(x).mean()), *jax.device_get(recent))
            recent.clear()
            _check_finite(task.name, step, (figures, state if saving else None))
            if saving:
                figures |= task.validate(state)
            spent = time.perf_counter() - began
            line = {"step": step, "seconds": round(earlier + spent, 1), **figures}
            hosts.once(partial(append_line, journal, line))
            if saving:
                checkpoints.save(step, state)
                left = timedelta(seconds=round(spent / (step - start) * (task.steps - step)))
                shown = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
                logger.info(
                    "%s: step %d of %d, %s, %s left", task.name, step, task.steps, shown, left
                )
    return jax.device_get(state)


def _check_finite(name: str, step: int, tree: Any) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.device_get(tree))):
        raise LmkjaxError(
            f"{name}: the loss or the weights turned NaN or infinite by step {step}; any earlier "
            f"checkpoint is kept. Try a lower {name}.learning_rate, with a new --out"
        )
