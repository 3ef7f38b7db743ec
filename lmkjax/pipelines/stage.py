"""Training one hourglass, as both teacher and student do."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np

from lmkjax.data.batches import Batch, batch_source
from lmkjax.data.store import Crop
from lmkjax.inference import model_file
from lmkjax.inference.forward import initial_variables, network_for
from lmkjax.inference.model import Model
from lmkjax.inference.scoring import crop_errors, predict_crops, summarise
from lmkjax.pipelines.labelled import Labelled
from lmkjax.pipelines.run import claim_stage
from lmkjax.training.loop import Task, train
from lmkjax.training.optimisers import averaging_rates, learning_rates
from lmkjax.training.steps import Controls, HeatmapStep, TrainState

logger = logging.getLogger(__name__)

Stage = Literal["teacher", "student"]

_UNUSED_SETTINGS = {"teacher": {"sift", "student"}, "student": {"teacher"}}


def claim_training(
    stage: Stage, folder: Path, data: Labelled, inputs: Mapping[str, str | None]
) -> None:
    """Claims a stage's folder for the settings and inputs that its model depends on."""
    settings = data.config.model_dump(mode="json", exclude=_UNUSED_SETTINGS[stage])
    claim_stage(folder, {**settings, "inputs": {**data.digests, **inputs}}, sources=data.sources)


def finished_model(folder: Path) -> Model | None:
    """Returns a stage's model, if it has finished."""
    if not (folder / model_file.FILE_NAME).exists():
        return None
    logger.info("%s: finished already, in %s", folder.name, folder)
    return model_file.load(folder)


def train_stage(
    stage: Stage,
    folder: Path,
    data: Labelled,
    pools: Sequence[tuple[Sequence[Crop], int]],
    parent: Model | None,
    labels_last: float = 0.0,
) -> Model:
    """Trains a model and writes it into the stage's folder.

    Args:
        stage: Whose schedule to follow.
        folder: The stage's folder, claimed by `claim_training`.
        data: The labels, for their config, scheme and held-out faces.
        pools: Sets of faces, each with how many it adds to a batch.
        parent: The model that this one learns from. It passes on its terms, and its weights too
            where the networks are the same.
        labels_last: The share of the steps, at the end, that draw on the labels alone.
    """
    config, batch_size = data.config, data.config.optimiser.batch_size
    seed = (config.seed, int(stage == "student"))
    rates = learning_rates(getattr(config, stage), sum(len(p) for p, _ in pools), batch_size)
    averaging = averaging_rates(config.optimiser.averaging, len(rates))
    mixed, labelled = (batch_source(p, seed) for p in (pools, [(data.training, batch_size)]))
    if parent and parent.config.network == config.network:
        variables = parent.variables
    else:
        network = network_for(config.model, len(data.scheme))
        variables = _initialise(network, jax.random.key(config.seed))
    inherited = parent.terms if parent else ""
    model = Model(
        variables,
        data.scheme,
        config.model,
        data.mean_shape,
        terms=inherited if config.terms in inherited else f"{inherited} {config.terms}".strip(),
        training=config.model_dump(mode="json"),
        seen=frozenset(c.photo.digest for c in data.training).union(parent.seen if parent else ()),
    )

    def inputs(step: int) -> tuple[Batch, Controls]:
        batches = mixed if step < (1 - labels_last) * len(rates) else labelled
        return batches(step), Controls(
            np.array([*seed, step], np.int32), rates[step], averaging[step]
        )

    def validate(state: TrainState) -> dict[str, Any]:
        if not data.held_out:
            return {}
        current = replace(model, variables=jax.device_get(state.average))
        errors = crop_errors(current, data.held_out, predict_crops(current, data.held_out))
        return {"val_nme": summarise(errors).nme}

    step = HeatmapStep.of(config, data.scheme)
    task = Task(stage, step, len(rates), batch_size, inputs, validate)
    logger.info("%s: %d steps of %d faces", stage, task.steps, batch_size)
    state = train(task, _initial_state(step, variables), folder, config.runtime)
    model = replace(model, variables=state.average)
    model_file.save(model, folder / model_file.FILE_NAME)
    return model


_initialise = jax.jit(initial_variables, static_argnums=0)
_initial_state = jax.jit(HeatmapStep.initial_state, static_argnums=0)
