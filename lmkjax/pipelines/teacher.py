"""Step 1: the teacher learns from the labelled faces, and from any source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lmkjax.data.batches import mixture
from lmkjax.data.folders import Paths
from lmkjax.data.store import crops_digest
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.pipelines.finding import first_finder
from lmkjax.pipelines.labelled import LabelFiles, Labelled, prepare
from lmkjax.pipelines.run import Run
from lmkjax.pipelines.settings import ConfigSource, Overrides, fitting_preset, with_shorthands
from lmkjax.pipelines.stage import Stage, claim_training, finish, finished_model, train_stage
from lmkjax.pipelines.start import Start
from lmkjax.pipelines.unlabelled import images_digest, unlabelled_images, whole_crops
from lmkjax.presets import load_config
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
    init: PathLike | None = None,
    seed: int | None = None,
) -> Model:
    """Trains a teacher into `out/teacher`, or carries on with it.

    The arguments are `fit`'s. It learns from unlabelled images by reconstruction alone.
    """
    changes = with_shorthands(overrides, points, boxes, seed)
    run = Run(out)
    teaching = Teaching.of(run, labels, unlabelled, source, val, init, config, changes)
    with run.locked():
        teaching.claim(run)
        return teaching.teacher(run)


@dataclass(frozen=True)
class Teaching:
    """What a teacher is made from: labels, weights to start from, and unlabelled images."""

    data: Labelled
    start: Start
    parent: Model | None
    images: Sequence[Path]

    @classmethod
    def of(
        cls,
        run: Run,
        labels: Paths | None,
        unlabelled: Paths | None,
        source: Paths | None,
        val: Paths | None,
        init: PathLike | None,
        config: ConfigSource | None,
        overrides: Overrides,
    ) -> "Teaching":
        """Reads and checks `fit`'s arguments, the quickest first."""
        own = run.own_defaults()
        settings = load_config(config or "default", overrides, defaults=own)
        if not (labels or source or unlabelled):
            raise LmkjaxError("nothing to learn from; give --labels, --source or --unlabelled")
        files, images = LabelFiles.read(labels, val, source), unlabelled_images(unlabelled, run)
        start = Start.of(init, settings, bool(labels))
        if not (labels or source or (start.model and images)):
            raise LmkjaxError(
                f"nothing to learn from; --init {start.name} knows no points, so give --labels or "
                "--source, or start from a landmark model"
            )
        if config is None and not own:
            settings = load_config(fitting_preset(files, start.model), overrides)
        settings = start.fitted(settings)
        if settings.teacher.reconstruction_rate and not (images and (labels or source)):
            raise LmkjaxError(
                "teacher.reconstruction_rate needs --unlabelled, and --labels or --source"
            )
        data = prepare(files, settings, start.model, run.crops, may_grow=True)
        return cls(data, start, start.parent(data.config), images)

    @property
    def reconstructs(self) -> bool:
        return self.data.config.teacher.reconstruction_rate > 0

    def claim(self, run: Run) -> None:
        """Refuses a run whose teacher has other inputs or settings."""
        inputs = {
            "init": self.start.digest,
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
        if self.parent and not pools:
            # With nothing to learn from yet, the model to start from is the teacher. It keeps its
            # own points and crop rule, by which it searches images that are framed in a new way.
            model = replace(self.parent, finder=None, training=config.model_dump(mode="json"))
            return finish(model, run.teacher)
        reconstructed = whole_crops(self.images, data) if self.reconstructs else ()
        finder = first_finder(data, self.start, run.teacher)
        return train_stage(
            Stage.teacher(config), run.teacher, data, pools, self.parent, finder, reconstructed
        )
