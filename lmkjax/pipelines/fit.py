"""The whole method: teacher, sift, student, and the better of the two."""

from collections.abc import Sequence

from lmkjax.data.folders import Paths
from lmkjax.pipelines.delivery import Result, deliver
from lmkjax.pipelines.run import Run, claim
from lmkjax.pipelines.settings import ConfigSource, Overrides, with_shorthands
from lmkjax.pipelines.sift import sift_stage
from lmkjax.pipelines.student import self_train
from lmkjax.pipelines.teacher import Teaching
from lmkjax.pipelines.unlabelled import images_digest
from lmkjax.storage import PathLike


def fit(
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
) -> Result:
    """Trains a landmark model into `out`. Called again, it carries on where it stopped.

    Args:
        labels: Label files and folders. Without them, the points are the source's, or `init`'s.
        unlabelled: Images, folders, zips, videos and data sets. Without them, the teacher is
            delivered.
        out: The run's folder.
        source: Labelled faces of another kind, which the teacher learns from too.
        val: Labels on which to compare teacher and student; by default a share of `labels`.
        config: A preset's name, a YAML file or a `Config`. By default `no-labels` without labels,
            `adapt` with a source or an `init` of another scheme, and else `default`.
        overrides: Config values by dotted key, such as `{"teacher.steps": 100}`.
        points: The names of the points to learn; by default all.
        boxes: The crop rule, `points` or `whole`; by default chosen from the labels.
        init: The weights to start from: `imagenet` (the default), `imagenet:FOLDER`, `faces` (the
            bundled model, and the default without labels), `none`, or a model of any scheme.
        seed: The seed of the split, the weights, the batches and the augmentation.
    """
    changes = with_shorthands(overrides, points, boxes, seed)
    run = Run(out)
    teaching = Teaching.of(run, labels, unlabelled, source, val, init, config, changes)
    data, images = teaching.data, teaching.images
    with run.locked():
        teaching.claim(run)
        recipe = data.config.model_dump(mode="json", exclude={"twostep"})
        claim(run.folder, {**recipe, "inputs": {"unlabelled images": images_digest(images)}})
        teacher = teaching.teacher(run)
        if not images:
            return deliver(run, data, {"teacher": teacher}, {"teacher": [run.teacher]}, None)
        sifted = sift_stage(run, teacher, images, data.config, 1)
        return self_train(run, data, teacher, run.teacher, sifted)
