"""Step 1: the teacher learns from the labelled faces."""

from lmkjax.data.folders import Paths
from lmkjax.inference.model import Model
from lmkjax.pipelines.labelled import Labelled, prepare
from lmkjax.pipelines.run import Run
from lmkjax.pipelines.settings import ConfigSource, Overrides, first_config, starting_model
from lmkjax.pipelines.stage import claim_training, finished_model, train_stage
from lmkjax.storage import PathLike


def train_teacher(
    labels: Paths,
    *,
    out: PathLike,
    val: Paths | None = None,
    config: ConfigSource = "default",
    overrides: Overrides | None = None,
    boxes: str | None = None,
    init: PathLike = "none",
    seed: int | None = None,
) -> Model:
    """Trains a teacher into `out/teacher`, or carries on with it. The arguments are `fit`'s."""
    settings = first_config(config, overrides, boxes, seed)
    start = starting_model(init, settings)
    data = prepare(labels, val, settings, start)
    run = Run(out)
    with run.locked():
        claim_teacher(run, data, start)
        return teacher_stage(run, data, start)


def claim_teacher(run: Run, data: Labelled, start: Model | None) -> None:
    """Refuses a run whose teacher has other labels or settings."""
    claim_training("teacher", run.teacher, data, {"init": start.digest if start else None})


def teacher_stage(run: Run, data: Labelled, start: Model | None) -> Model:
    """Returns the run's claimed teacher, training what is left of it."""
    pools = [(data.training, data.config.optimiser.batch_size)]
    return finished_model(run.teacher) or train_stage("teacher", run.teacher, data, pools, start)
