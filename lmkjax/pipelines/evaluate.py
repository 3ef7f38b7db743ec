"""Scoring a model on labelled faces."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmkjax.data.crops import window_round
from lmkjax.data.folders import Paths, as_paths
from lmkjax.data.labels import check_scheme, read_labels
from lmkjax.data.photos import Photo
from lmkjax.data.records import Face
from lmkjax.data.store import refuse, stream_faces
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.inference.scoring import Errors, Score, face_errors, summarise
from lmkjax.storage import PathLike

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """A model's scores.

    Attributes:
        paths: The score on each path.
        total: The score on all their faces.
        trained_on: How many of the faces are in images that the model was trained on.
    """

    paths: dict[str, Score]
    total: Score
    trained_on: int


def evaluate(model: Model | PathLike, labels: Paths) -> Evaluation:
    """Scores a model on each path of labels and on all of them, by the model's crop rule."""
    owner = "the model" if isinstance(model, Model) else str(model)
    model = model if isinstance(model, Model) else load(model)
    sets = {str(path): read_labels(path) for path in as_paths(labels)}
    for faces in sets.values():
        check_scheme(faces, model.scheme, owner)
    faults: list[LmkjaxError] = []
    scored = {path: _errors(model, faces, faults) for path, faces in sets.items()}
    refuse(faults)
    total = summarise(_joined(model, [errors for errors, _ in scored.values()]))
    trained_on = sum(seen for _, seen in scored.values())
    if trained_on:
        logger.warning(
            "The model was trained on %d of these faces: their error is training error, "
            "not accuracy.",
            trained_on,
        )
    paths = {path: summarise(errors, total.normaliser) for path, (errors, _) in scored.items()}
    return Evaluation(paths, total, trained_on)


def _errors(model: Model, faces: Sequence[Face], faults: list[LmkjaxError]) -> tuple[Errors, int]:
    """Returns the faces' errors, and how many of them the model was trained on."""
    parts, seen = [], 0
    for chunk in filter(None, stream_faces(faces, model.config.crop, faults)):
        records, images, boxes = zip(*chunk, strict=True)
        truth = np.stack([face.points for face in records])
        sides = window_round(np.stack(boxes), model.config.crop)[:, 2]
        parts.append(face_errors(model.locate(images, boxes).points, truth, model.scheme, sides))
        seen += sum(Photo.of(face.image, image).digest in model.seen for face, image, _ in chunk)
    return _joined(model, parts), seen


def _joined(model: Model, parts: Sequence[Errors]) -> Errors:
    return {by: np.concatenate([[], *(p[by] for p in parts)]) for by in model.scheme.normalisers}
