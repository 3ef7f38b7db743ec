"""The whole method: teacher, sift, student, and the better of the two."""

from lmkjax.data.folders import Paths
from lmkjax.pipelines.delivery import Result, deliver
from lmkjax.pipelines.labelled import prepare
from lmkjax.pipelines.run import Run, claim
from lmkjax.pipelines.settings import ConfigSource, Overrides, first_config, starting_model
from lmkjax.pipelines.sift import images_digest, sift_stage, unlabelled_images
from lmkjax.pipelines.student import student_stage
from lmkjax.pipelines.teacher import claim_teacher, teacher_stage
from lmkjax.storage import PathLike


def fit(
    labels: Paths,
    unlabelled: Paths | None = None,
    *,
    out: PathLike,
    val: Paths | None = None,
    config: ConfigSource = "default",
    overrides: Overrides | None = None,
    boxes: str | None = None,
    init: PathLike = "none",
    seed: int | None = None,
) -> Result:
    """Trains a landmark model into `out`. Called again, it carries on where it stopped.

    Args:
        labels: `.pts` files and folders, or WFLW lists.
        unlabelled: Images and folders of them, one face an image. Without them, the teacher is
            delivered.
        out: The run's folder.
        val: Labels on which to compare teacher and student; by default a share of `labels`.
        config: A preset's name, a YAML file or a `Config`.
        overrides: Config values by dotted key, such as `{"teacher.steps": 100}`.
        boxes: The crop rule, `points` or `whole`; by default chosen from the labels.
        init: `none`, or a model of the same scheme and network to start from.
        seed: The seed of the split, the weights, the batches and the augmentation.
    """
    settings = first_config(config, overrides, boxes, seed)
    start = starting_model(init, settings)
    images = unlabelled_images(unlabelled)
    data = prepare(labels, val, settings, start)
    run = Run(out)
    with run.locked():
        inputs = {"unlabelled images": images_digest(images)}
        claim_teacher(run, data, start)
        claim(run.folder, {**data.config.model_dump(mode="json"), "inputs": inputs})
        stages = {run.teacher: teacher_stage(run, data, start)}
        sifted = None
        if images:
            sifted = sift_stage(run, stages[run.teacher], images, data.config)
            stages[run.student] = student_stage(run, data, stages[run.teacher], sifted)
        return deliver(run, data, stages, sifted)
