"""Running an hourglass's step through the loop, with its schedules."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lmkjax.config import Config
from lmkjax.inference.forward import Variables
from lmkjax.training.loop import Task, train
from lmkjax.training.optimisers import averaging_rates
from lmkjax.training.steps import Controls

logger = logging.getLogger(__name__)

_initial_state = jax.jit(lambda step, variables: step.initial_state(variables), static_argnums=0)


def train_hourglass(
    name: str,
    step: Any,
    variables: Variables,
    *,
    batches: Callable[[int], Any],
    batch_size: int,
    rates: np.ndarray,
    seed: tuple[int, ...],
    validate: Callable[[Variables], Mapping[str, float]],
    folder: Path,
    config: Config,
) -> Variables:
    """Takes a step at each learning rate, or those that are left, and returns the mean weights.

    Args:
        name: The config's section for the stage.
        step: An `HourglassStep`, or a step built round one.
        variables: The weights to start from.
        batches: The batch of each step.
        batch_size: Its length over all processes.
        rates: The learning rate of each step.
        seed: The numbers from which the augmentation derives.
        validate: Figures for some weights on held-out data.
        folder: Where checkpoints and metrics go.
        config: The run's config.
    """
    averaging = averaging_rates(config.optimiser.averaging, len(rates))

    def inputs(at: int) -> tuple[Any, Controls]:
        return batches(at), Controls(np.array([*seed, at], np.int32), rates[at], averaging[at])

    def figures(state: Any) -> Mapping[str, float]:
        return validate(jax.device_get(state.average))

    task = Task(name, step, len(rates), batch_size, inputs, figures)
    logger.info("%s: %d steps of %d images", folder.name, task.steps, batch_size)
    return dict(train(task, _initial_state(step, variables), folder, config.runtime).average)
