"""Step 4: the student learns from the labels and the kept pseudo-labels together."""

import logging
from collections.abc import Sequence

import numpy as np

from lmkjax.data.folders import Paths
from lmkjax.data.pseudo_labels import PseudoLabels
from lmkjax.data.records import Face
from lmkjax.data.splits import apart_from
from lmkjax.data.store import Crop, cut_faces
from lmkjax.errors import LmkjaxError, listing
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.pipelines.delivery import Result, deliver
from lmkjax.pipelines.labelled import Labelled, prepare
from lmkjax.pipelines.run import Run, read_record
from lmkjax.pipelines.settings import ConfigSource, Overrides, later_config
from lmkjax.pipelines.stage import claim_training, finished_model, train_stage
from lmkjax.storage import PathLike, digest

logger = logging.getLogger(__name__)


def train_student(
    labels: Paths | None = None,
    *,
    out: PathLike,
    from_run: PathLike | None = None,
    val: Paths | None = None,
    config: ConfigSource | None = None,
    overrides: Overrides | None = None,
) -> Result:
    """Trains a student into `out/student`, or carries on with it, and delivers as `fit` does.

    Args:
        labels: The labelled faces; by default the teacher's.
        out: The run's folder.
        from_run: The run that holds the teacher and its pseudo-labels, if it is not `out`.
        val: The validation faces; by default the teacher's.
        config: A preset's name, a YAML file or a `Config`; by default the teacher's.
        overrides: Config values by dotted key. Those of `sift` judge the stored scores anew.
    """
    run, source = Run(out), Run(from_run or out)
    if run.teacher.exists() and run.folder.resolve() != source.folder.resolve():
        raise LmkjaxError(f"{run.folder} has a teacher of its own; give another --out")
    teacher = load(source.teacher)
    stored = PseudoLabels.read(source.pseudo_labels)
    if stored.scheme != teacher.scheme:
        raise LmkjaxError(f"{stored.path} has scheme {stored.scheme}, the teacher {teacher.scheme}")
    settings = later_config(config, overrides, teacher, sift=stored.config.model_dump())
    sifted = stored.judged(settings.sift)
    sources = read_record(source.teacher)["sources"]
    data = prepare(labels or sources["labels"], val or sources["val"], settings, teacher)
    with run.locked():
        student = student_stage(run, data, teacher, sifted)
        return deliver(run, data, {source.teacher: teacher, run.student: student}, sifted)


def student_stage(run: Run, data: Labelled, teacher: Model, sifted: PseudoLabels) -> Model:
    """Returns the run's student, training what is left of it."""
    faces = sifted.faces(sifted.kept)
    points = digest(*(face.points.tobytes() for face in faces))
    inputs = {"teacher": teacher.digest, "pseudo-labels": points}
    claim_training("student", run.student, data, inputs)
    if finished := finished_model(run.student):
        return finished
    pools = _pools(data, _cut(faces, data))
    labels_last = data.config.student.labels_last
    return train_stage("student", run.student, data, pools, teacher, labels_last)


def _cut(faces: Sequence[Face], data: Labelled) -> list[Crop]:
    faults: list[LmkjaxError] = []
    store = cut_faces(faces, data.config.model, faults)
    if faces and len(faults) == len(faces):
        raise LmkjaxError(f"none of the {len(faces)} kept images can be used, such as {faults[0]}")
    if faults:
        logger.warning("%s", listing(f"Skipped {len(faults)} of the kept images:", faults))
    apart = apart_from(store, data.held_out)
    if twins := len(store) - len(apart):
        logger.info("Left out %d unlabelled images that show held-out photos.", twins)
    return apart


def _pools(data: Labelled, pseudo: list[Crop]) -> list[tuple[list[Crop], int]]:
    size, share = data.config.optimiser.batch_size, data.config.student.labelled_share
    if not pseudo:
        logger.warning("No pseudo-label was kept, so the student learns from the labels alone.")
    if share is None or not pseudo or size == 1:
        return [(data.training + pseudo, size)]
    labelled = int(np.clip(round(share * size), 1, size - 1))
    return [(data.training, labelled), (pseudo, size - labelled)]
