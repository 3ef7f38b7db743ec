"""Training one hourglass, as both teacher and student do."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax

from lmkjax import hosts
from lmkjax.config import Config, ScheduleConfig
from lmkjax.data.batches import Pool, batch_source
from lmkjax.data.store import Crop
from lmkjax.inference import model_file
from lmkjax.inference.finder import Finder
from lmkjax.inference.forward import network_for, random_variables
from lmkjax.inference.model import Model
from lmkjax.inference.scoring import held_out_figures
from lmkjax.inference.transfer import with_scheme
from lmkjax.pipelines.labelled import Labelled
from lmkjax.pipelines.run import claim_stage
from lmkjax.training.hourglass import train_hourglass
from lmkjax.training.optimisers import learning_rates
from lmkjax.training.reconstruction import ReconstructingStep
from lmkjax.training.steps import HeatmapStep

logger = logging.getLogger(__name__)

Kind = Literal["teacher", "student", "twostep"]

_HOURGLASS = {"network", "heatmap", "loss", "augment", "optimiser"}
_UNUSED_SETTINGS = {
    "teacher": {"sift", "student", "twostep"},
    "student": {"teacher", "twostep"},
    "twostep": {"teacher", "sift", "student", "finder", *_HOURGLASS},
}


class Stage(NamedTuple):
    """What sets the training of a teacher and of a round's student apart."""

    kind: Kind
    number: int
    schedule: ScheduleConfig
    labels_last: float

    @classmethod
    def teacher(cls, config: Config) -> "Stage":
        return cls("teacher", 0, config.teacher, 0.0)

    @classmethod
    def student(cls, config: Config, number: int) -> "Stage":
        return cls("student", number, config.student, config.student.labels_last)


def claim_training(
    kind: Kind, folder: Path, data: Labelled, inputs: Mapping[str, str | None]
) -> None:
    """Claims a stage's folder for the settings and inputs that its model depends on."""
    settings = data.config.model_dump(mode="json", exclude={"suggestions", *_UNUSED_SETTINGS[kind]})
    claim_stage(folder, {**settings, "inputs": {**data.digests, **inputs}}, sources=data.paths)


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
    pools: Sequence[Pool[Crop]],
    parent: Model | None,
    finder: Finder | None,
    reconstructed: Sequence[Crop] = (),
) -> Model:
    """Trains a model and writes it into the stage's folder.

    Args:
        stage: Which stage it is.
        folder: The stage's folder, claimed by `claim_training`.
        data: The labels, for their config, scheme and held-out faces.
        pools: Sets of faces, each with how many it adds to a batch. The truest come first.
        parent: The model that this one learns from. It passes on its terms, and its weights too
            where the networks are the same.
        finder: The finder to store with the model.
        reconstructed: Images for a reconstruction step before each step, if there is to be one.
    """
    config, batch_size = data.config, data.config.optimiser.batch_size
    seed, schedule = (config.seed, stage.number), stage.schedule
    rates = learning_rates(schedule, sum(len(faces) for faces, _ in pools), batch_size)
    labels_last = stage.labels_last if data.training else 0.0
    mixed, labelled, unlabelled = (
        batch_source(each, seed)
        for each in (pools, [(data.training, batch_size)], [(reconstructed, batch_size)])
    )
    if parent and config.network.takes_weights_of(parent.config.network):
        variables = with_scheme(parent, data.scheme).variables
    else:
        network = network_for(config.model, len(data.scheme))
        variables = random_variables(network, jax.random.key(config.seed))
    model = data.untrained(variables, data.training or pools[0][0], parent)

    def batches(step: int) -> Any:
        batch = (mixed if step < (1 - labels_last) * len(rates) else labelled)(step)
        return (batch, unlabelled(step)) if reconstructed else batch

    step: Any = HeatmapStep.of(config, data.scheme)
    if reconstructed:
        step = ReconstructingStep(step, config.teacher.reconstruction_rate / schedule.learning_rate)
    trained = train_hourglass(
        stage.kind,
        step,
        variables,
        batches=batches,
        batch_size=batch_size,
        rates=rates,
        seed=seed,
        validate=lambda latest: held_out_figures(replace(model, variables=latest), data.held_out),
        folder=folder,
        config=config,
    )
    model = replace(model, variables=trained, finder=finder)
    return finish(model, folder)


def finish(model: Model, folder: Path) -> Model:
    """Writes a stage's model, which marks the stage as finished, and returns it."""
    hosts.once(lambda: model_file.save(model, folder / model_file.FILE_NAME))
    return model
