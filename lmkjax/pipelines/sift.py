"""Steps 2 and 3: the teacher labels the unlabelled images, and two scores sift them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import jax

from lmkjax import devices, hosts
from lmkjax.config import Config
from lmkjax.data.folders import Paths
from lmkjax.data.images import Decoded, stream_images
from lmkjax.data.pseudo_labels import UNREADABLE, PseudoLabels, Row
from lmkjax.data.streams import map_ahead
from lmkjax.errors import LmkjaxError
from lmkjax.inference.finder import CLEAR_SCORE
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.inference.two_views import two_views
from lmkjax.pipelines.run import PSEUDO_LABELS_FILE, Run, claim_stage
from lmkjax.pipelines.settings import ConfigSource, Overrides, later_config
from lmkjax.pipelines.unlabelled import images_digest, unlabelled_images
from lmkjax.progress import progress_bar
from lmkjax.storage import PathLike, append_line, read_lines, write_lines

logger = logging.getLogger(__name__)


def sift(
    unlabelled: Paths | None = None,
    *,
    out: PathLike,
    model: PathLike | None = None,
    config: ConfigSource | None = None,
    overrides: Overrides | None = None,
) -> PseudoLabels:
    """Labels, scores and judges images into `out/sift`, or carries on with that.

    Args:
        unlabelled: Images, folders, zips, videos and data sets. Left out, the images that were
            scored before are judged again, with no pass of the network.
        out: The run's folder.
        model: The teacher, if it is not the run's own.
        config: A preset's name, a YAML file or a `Config`; by default the teacher's.
        overrides: Config values by dotted key, such as `{"sift.keep": 0.5}`.
    """
    run = Run(out)
    teacher = load(model or run.teacher)
    settings = later_config(config, overrides, teacher)
    images = unlabelled_images(unlabelled, run)
    with run.locked():
        if images:
            return sift_stage(run, teacher, images, settings, 1)
        return _announced(_judge_again(run, run.pseudo_labels, settings))


def sift_stage(
    run: Run, teacher: Model, images: Sequence[Path], config: Config, number: int
) -> PseudoLabels:
    """Returns the pseudo-labels of a round, scoring the images that are left."""
    folder = run.sift_of(number)
    path = folder / PSEUDO_LABELS_FILE
    inputs = {"teacher": teacher.digest, "unlabelled images": images_digest(images)}
    claim_stage(
        folder, {"seed": config.seed, "augment.mirror": config.augment.mirror, "inputs": inputs}
    )
    if path.exists():
        return _announced(_judge_again(run, path, config))

    # A line of a journal is a whole chunk, so a resumed sift forms the same batches.
    parts = jax.process_count()
    names = [f".{index}-of-{parts}" * (parts > 1) for index in range(parts)]
    journals = [folder / f"scores{name}.partial.jsonl" for name in names]
    journal, own = journals[jax.process_index()], hosts.share(len(images))
    write_lines(journal, read_lines(journal))
    done = sum(len({row["image"] for row in chunk}) for chunk in read_lines(journal))
    left = images[own.start + done : own.stop]
    logger.info("sift: scoring %d images", len(left))
    teacher = replace(teacher, precision=config.runtime.precision)
    numbers = {image: number for number, image in enumerate(images)}

    def score(chunk: list[Decoded]) -> tuple[int, list[Row]]:
        return len(chunk), _score(teacher, chunk, numbers[chunk[0][0]], config)

    with progress_bar("sift", len(own), done) as advance:
        for count, rows in map_ahead(score, stream_images(left), devices.feeders()):
            append_line(journal, rows)
            advance(count)

    def scored() -> Iterator[Row]:
        return (row for each in journals for chunk in read_lines(each) for row in chunk)

    def gather() -> None:
        PseudoLabels.write(path, teacher.scheme, config.sift, scored)
        for each in folder.glob("scores*.partial.jsonl"):
            each.unlink()

    hosts.once(gather)
    return _announced(PseudoLabels.read(path))


def _score(teacher: Model, chunk: Sequence[Decoded], first: int, config: Config) -> list[Row]:
    """Returns a row for each face of a chunk's images, and at least one for each image."""
    rows: list[Row] = []
    scored, faces = [], []
    for number, (path, image) in enumerate(chunk, first):
        name = {"image": str(path.absolute())}
        if isinstance(image, LmkjaxError):
            logger.warning("Skipped %s", image)
            rows.append(name | {"error": str(image)})
            continue
        boxes = list(teacher.finder.find([image], CLEAR_SCORE)[0].boxes) if teacher.finder else []
        for box in boxes or [None]:
            rows.append(dict(name))
            scored.append(rows[-1])
            faces.append((image, box, (config.seed, number)))
    if faces:
        images, asked, seeds = zip(*faces, strict=True)
        views = two_views(teacher, images, asked, seeds, config.augment.mirror)
        if teacher.finder:
            views.peak[[box is None for box in asked]] = 0
        for key, values in views._asdict().items():
            rounded = values.astype(float).round(3 if values.ndim > 1 else 6).tolist()
            for row, value in zip(scored, rounded, strict=True):
                row[key] = value
    return rows


def _judge_again(run: Run, path: Path, config: Config) -> PseudoLabels:
    labels = PseudoLabels.read(path)
    if labels.config == config.sift:
        return labels
    if run.students:
        raise LmkjaxError(
            f"{run.folder} has a student of the present verdicts. For other ones, use "
            f"`lmkjax train-student --from {run.folder} --out NEW --set sift.KEY=VALUE`"
        )
    hosts.once(lambda: PseudoLabels.write(path, labels.scheme, config.sift, labels.rows))
    return labels.judged(config.sift)


def _announced(labels: PseudoLabels) -> PseudoLabels:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in labels.counts.items())
    level = logging.WARNING if UNREADABLE in labels.counts else logging.INFO
    logger.log(level, "sift: %s, in %s", counts, labels.path)
    return labels
