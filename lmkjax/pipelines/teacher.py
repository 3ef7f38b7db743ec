"""Step 1: the teacher learns from the labelled faces, and from any source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lmkjax.config import load_config
from lmkjax.data.batches import mixture
from lmkjax.data.folders import Paths
from lmkjax.data.store import crops_digest
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import FILE_NAME, save
from lmkjax.pipelines.labelled import LabelFiles, Labelled, prepare
from lmkjax.pipelines.run import Run
from lmkjax.pipelines.settings import (
    ConfigSource,
    Overrides,
    fitting_preset,
    starting_model,
    with_shorthands,
)
from lmkjax.pipelines.stage import claim_training, finished_model, train_stage
from lmkjax.pipelines.unlabelled import images_digest, unlabelled_images, whole_crops
from lmkjax.storage import PathLike


def train_teacher(
    labels: Paths | None = None,
    unlabelled: Paths | None = None,
    *,
    out: PathLike,
    source: Paths | None = None,
    val: Paths | None = None,
    config: ConfigSource | None = None,
    overrides: Overrides | None = None,
    points: Sequence[str] | None = None,
    boxes: str | None = None,
    init: PathLike = "none",
    seed: int | None = None,
) -> Model:
    """Trains a teacher into `out/teacher`, or carries on with it.

    The arguments are `fit`'s. It learns from unlabelled images by reconstruction alone.
    """
    changes = with_shorthands(overrides, points, boxes, seed)
    teaching = Teaching.of(labels, unlabelled, source, val, init, config, changes)
    run = Run(out)
    with run.locked():
        teaching.claim(run)
        return teaching.teacher(run)


@dataclass(frozen=True)
class Teaching:
    """What a teacher is made from: labels, a model to start from, and unlabelled images."""

    data: Labelled
    start: Model | None
    images: Sequence[Path]

    @classmethod
    def of(
        cls,
        labels: Paths | None,
        unlabelled: Paths | None,
        source: Paths | None,
        val: Paths | None,
        init: PathLike,
        config: ConfigSource | None,
        overrides: Overrides,
    ) -> "Teaching":
        """Reads and checks `fit`'s arguments, the quickest first."""
        settings = load_config(config or "default", overrides)
        start, images = starting_model(init), unlabelled_images(unlabelled)
        if not (labels or source or (start and images)):
            raise LmkjaxError(
                "nothing to learn from; give --labels, --source, or --init with --unlabelled"
            )
        files = LabelFiles.read(labels, val, source)
        if config is None:
            settings = load_config(fitting_preset(files, start), overrides)
        if start and start.config.network != settings.network:
            raise LmkjaxError(
                f"--init {init} has the network ({start.config.network}), "
                f"but the config has ({settings.network})"
            )
        if settings.teacher.reconstruction_rate and not (images and (labels or source)):
            raise LmkjaxError(
                "teacher.reconstruction_rate needs --unlabelled, and --labels or --source"
            )
        return cls(prepare(files, settings, start), start, images)

    @property
    def reconstructs(self) -> bool:
        return self.data.config.teacher.reconstruction_rate > 0

    def claim(self, run: Run) -> None:
        """Refuses a run whose teacher has other inputs or settings."""
        inputs = {
            "init": self.start.digest if self.start else None,
            "source": crops_digest(self.data.source),
            "unlabelled images": images_digest(self.images) if self.reconstructs else None,
        }
        claim_training("teacher", run.teacher, self.data, inputs)

    def teacher(self, run: Run) -> Model:
        """Returns the run's claimed teacher, training what is left of it."""
        data, config = self.data, self.data.config
        if finished := finished_model(run.teacher):
            return finished
        share = 1 - config.teacher.source_share
        pools = mixture(data.training, data.source, config.optimiser.batch_size, share)
        if self.start and not pools:
            # With nothing to learn from yet, the model to start from is the teacher. It keeps its
            # own points and crop rule, by which it searches images that are framed in a new way.
            model = replace(self.start, training=config.model_dump(mode="json"))
            save(model, run.teacher / FILE_NAME)
            return model
        reconstructed = whole_crops(self.images, data) if self.reconstructs else ()
        return train_stage(0, run.teacher, data, pools, self.start, reconstructed)
