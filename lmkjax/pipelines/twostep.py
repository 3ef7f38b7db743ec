"""The two-step method of Frade and Nascimento, and its two baselines."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import jax
import numpy as np

from lmkjax.data.batches import Batch, batch_source
from lmkjax.data.folders import Paths
from lmkjax.data.store import Crop, crops_digest
from lmkjax.inference.model import Model
from lmkjax.inference.scoring import held_out_figures
from lmkjax.pipelines.delivery import Result, deliver
from lmkjax.pipelines.labelled import LabelFiles, Labelled, prepare
from lmkjax.pipelines.run import Run
from lmkjax.pipelines.settings import ConfigSource, Overrides, with_shorthands
from lmkjax.pipelines.stage import claim_training, finish, finished_model
from lmkjax.pipelines.unlabelled import images_digest, unlabelled_images, whole_crops
from lmkjax.presets import load_config
from lmkjax.storage import PathLike
from lmkjax.training.loop import Task, train
from lmkjax.training.optimisers import learning_rates
from lmkjax.training.steps import Controls
from lmkjax.training.twostep import TwoStep, TwoStepState, initial_state

logger = logging.getLogger(__name__)


def train_twostep(
    labels: Paths | None = None,
    unlabelled: Paths | None = None,
    *,
    out: PathLike,
    source: Paths | None = None,
    val: Paths | None = None,
    config: ConfigSource = "default",
    overrides: Overrides | None = None,
    points: Sequence[str] | None = None,
    boxes: str | None = None,
    seed: int | None = None,
) -> Result:
    """Trains a two-step model into `out`, or carries on with it. The arguments are `fit`'s.

    Each of the three sets that is given gets its update in every step. So `source` alone, and
    `labels` alone, are the paper's two ConvNet baselines.
    """
    run, changes = Run(out), with_shorthands(overrides, points, boxes, seed)
    settings = load_config(config, changes, defaults=run.own_defaults())
    files, images = LabelFiles.read(labels, val, source), unlabelled_images(unlabelled, run)
    data = prepare(files, settings, None, run.crops, attrgetter("twostep_model"))
    with run.locked(twostep=True):
        inputs = {"source": crops_digest(data.source), "unlabelled images": images_digest(images)}
        claim_training("twostep", run.twostep, data, inputs)
        model = finished_model(run.twostep) or _train(run.twostep, data, whole_crops(images, data))
        return deliver(run, data, {"twostep": model}, {"twostep": [run.twostep]}, None)


def _train(folder: Path, data: Labelled, unlabelled: list[Crop]) -> Model:
    config, size = data.config, data.config.twostep.batch_size
    sets = {"unlabelled": unlabelled, "source": data.source, "labelled": data.training}
    sources = {
        name: batch_source([(faces, size)], (config.seed, index))
        for index, (name, faces) in enumerate(sets.items())
        if faces
    }
    rates = learning_rates(config.twostep, len(unlabelled or data.source or data.training), size)

    def inputs(step: int) -> tuple[dict[str, Batch], Controls]:
        batches = {name: source(step) for name, source in sources.items()}
        return batches, Controls(np.array([config.seed, step], np.int32), rates[step])

    def trained(state: TwoStepState) -> Model:
        params = {part: state.params[part] for part in ("encoder", "regressor")}
        return replace(model, variables=jax.device_get({"params": params}))

    model = data.untrained({}, data.training or data.source, None)
    step = TwoStep(data.scheme, config.twostep, config.runtime.precision)
    task = Task(
        "twostep",
        step,
        len(rates),
        size,
        inputs,
        lambda state: held_out_figures(trained(state), data.held_out),
        config.twostep.scan,
    )
    logger.info("twostep: %d steps of %d faces each: %s", task.steps, size, ", ".join(sources))
    initial = _initial_state(step.network, jax.random.key(config.seed))
    return finish(trained(train(task, initial, folder, config.runtime)), folder)


_initial_state = jax.jit(initial_state, static_argnums=0)
