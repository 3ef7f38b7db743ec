"""Step 4: the student learns from the labels and the kept pseudo-labels, in one round or more."""

import logging
from pathlib import Path

from lmkjax.core import naming
from lmkjax.data.batches import mixture
from lmkjax.data.folders import Paths
from lmkjax.data.pseudo_labels import PseudoLabels
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.pipelines.delivery import Result, deliver
from lmkjax.pipelines.finding import further_finder
from lmkjax.pipelines.labelled import LabelFiles, Labelled, prepare
from lmkjax.pipelines.run import Run, read_record
from lmkjax.pipelines.settings import ConfigSource, Overrides, later_config
from lmkjax.pipelines.sift import sift_stage
from lmkjax.pipelines.stage import Stage, claim_training, finished_model, train_stage
from lmkjax.pipelines.start import on_network_of
from lmkjax.pipelines.unlabelled import pseudo_crops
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
    """Trains the students into `out`, or carries on with them, and delivers as `fit` does.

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
    settings = on_network_of(teacher, settings)
    inherits = settings.network.takes_weights_of(teacher.config.network)
    if settings.network.layers == "resnet18" and not inherits:
        raise LmkjaxError("a resnet18 student needs a teacher of the same network to start from")
    paths = read_record(source.teacher)["sources"]
    files = LabelFiles.read(labels or paths["labels"], val or paths["val"], None)
    data = prepare(files, settings, teacher, run.crops)
    if not naming.covers(teacher.scheme, data.scheme):
        raise LmkjaxError(
            f"{source.teacher} has scheme {teacher.scheme}, but the labels have {data.scheme}"
        )
    with run.locked():
        return self_train(run, data, teacher, source.teacher, stored.judged(settings.sift))


def self_train(
    run: Run, data: Labelled, teacher: Model, teacher_folder: Path, sifted: PseudoLabels
) -> Result:
    """Trains what is left of the students, the first on the teacher's `sifted`, and delivers."""
    if own := data.config.student.network:
        data = data.on_network(own)
    config, student = data.config, teacher
    rounds = config.student.rounds
    folders = [run.student_of(number, rounds) for number in range(1, rounds + 1)]
    if strangers := set(run.students) - set(folders):
        raise LmkjaxError(f"{min(strangers)} is of a run with more rounds; give another --out")
    if run.student in run.students and not set(folders) <= set(run.students):
        raise LmkjaxError(f"{run.student} is of a run with fewer rounds; give another --out")
    for number, folder in enumerate(folders, 1):
        if number > 1:
            images = list(dict.fromkeys(Path(row["image"]) for row in sifted.rows()))
            sifted = sift_stage(run, student, images, config, number)
        keep = config.sift.keep * (number / rounds if config.student.ramp else 1)
        trust = config.sift.model_copy(update={"keep": keep})
        student = _student(number, folder, data, student, sifted.judged(trust))
    # A teacher of other points or another crop rule cannot be scored on the student's crops.
    alike = (teacher.scheme, teacher.config.crop.boxes) == (student.scheme, config.crop.boxes)
    models = {"teacher": teacher, "student": student} if alike else {"student": student}
    return deliver(run, data, models, {"teacher": [teacher_folder], "student": folders}, sifted)


def _student(
    number: int, folder: Path, data: Labelled, teacher: Model, sifted: PseudoLabels
) -> Model:
    faces = sifted.faces(sifted.kept)
    if not (faces or data.training):
        raise LmkjaxError(
            f"{sifted.path}: no pseudo-label was kept, and there are no labels to learn from"
        )
    points = digest(*(face.points.tobytes() for face in faces))
    claim_training("student", folder, data, {"teacher": teacher.digest, "pseudo-labels": points})
    if finished := finished_model(folder):
        return finished
    if data.config.student.denoise:
        # After the claim, because another machine rounds these differently.
        faces = sifted.faces(sifted.kept, denoised=True)
    if not (pseudo := pseudo_crops(faces, data)):
        if not data.training:
            raise LmkjaxError("every kept image is among --val, which leaves none to learn from")
        logger.warning("No pseudo-label was kept, so the student learns from the labels alone.")
    size, share = data.config.optimiser.batch_size, data.config.student.labelled_share
    pools = mixture(data.training, pseudo, size, share)
    finder = teacher.finder
    if finder and data.config.finder and pseudo and number == data.config.student.rounds:
        finder = further_finder(finder, data, pseudo, folder, number)
    return train_stage(Stage.student(data.config, number), folder, data, pools, teacher, finder)
