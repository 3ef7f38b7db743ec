"""Scoring a model on labelled faces."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmkjax.core import naming
from lmkjax.core.schemes import Normaliser, Scheme
from lmkjax.data.crops import WHOLE, from_crop, window_round
from lmkjax.data.folders import Paths, as_paths
from lmkjax.data.labels import in_scheme, mismatch, read_labels, with_points
from lmkjax.data.photos import Photo
from lmkjax.data.records import Face
from lmkjax.data.sides import choose_scheme
from lmkjax.data.store import refuse, stream_faces
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.inference.scoring import Score, face_errors, summarise
from lmkjax.storage import PathLike

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """A model's scores.

    Attributes:
        paths: The score on each path.
        total: The score on all their faces.
        trained_on: How many of the faces are in images that the model was trained on.
        mean_position: The score on all the faces of always answering the model's mean shape.
    """

    paths: dict[str, Score]
    total: Score
    trained_on: int
    mean_position: Score


class _Outcome(NamedTuple):
    """One face's points in the scheme that is scored, its crop's side, and if it was trained on."""

    found: np.ndarray
    mean: np.ndarray
    truth: np.ndarray
    side: float
    seen: bool


def evaluate(
    model: Model | PathLike, labels: Paths, points: Sequence[str] | None = None
) -> Evaluation:
    """Scores a model on each path of labels and on all of them, by the model's crop rule.

    Args:
        model: A model or its file.
        labels: Label files and folders.
        points: The names of the points to score. By default, one of the two schemes must have all
            the points of the other, and those are scored.
    """
    owner = "the model" if isinstance(model, Model) else str(model)
    model = model if isinstance(model, Model) else load(model)
    if not (sets := {str(path): read_labels(path) for path in as_paths(labels)}):
        raise LmkjaxError("no labels to score on")
    scheme = _scored_scheme(model, owner, list(sets.values()), points)
    faults: list[LmkjaxError] = []
    outcomes = {path: _outcomes(model, faces, scheme, faults) for path, faces in sets.items()}
    refuse(faults)

    def score(faces: Sequence[_Outcome], by: Normaliser | None, baseline: bool = False) -> Score:
        found, mean, truth, sides, _ = map(np.array, zip(*faces, strict=True))
        return summarise(face_errors(mean if baseline else found, truth, scheme, sides), by)

    everyone = [outcome for each in outcomes.values() for outcome in each]
    total = score(everyone, None)
    if trained_on := sum(outcome.seen for outcome in everyone):
        logger.warning(
            "The model was trained on %d of these faces: their error is training error, "
            "not accuracy.",
            trained_on,
        )
    paths = {path: score(each, total.normaliser) for path, each in outcomes.items()}
    return Evaluation(paths, total, trained_on, score(everyone, total.normaliser, baseline=True))


def _scored_scheme(
    model: Model, owner: str, sets: Sequence[Sequence[Face]], points: Sequence[str] | None
) -> Scheme:
    """Returns the scheme to score in, all of whose points the model and every set can give."""
    scheme = choose_scheme(with_points(sets[0], points))
    if not points and naming.covers(scheme, model.scheme):
        scheme = model.scheme
    for faces in sets:
        if not all(naming.covers(each, scheme) for each in (model.scheme, choose_scheme(faces))):
            raise mismatch(owner, model.scheme, faces)
    if scheme != model.scheme:
        logger.info("Scoring %.200s, of the model's %s.", ", ".join(scheme.points), model.scheme)
    return scheme


def _outcomes(
    model: Model, faces: Sequence[Face], scheme: Scheme, faults: list[LmkjaxError]
) -> list[_Outcome]:
    # A box round other points than the model's is not its kind of box, so it gets none.
    boxed = naming.covers(choose_scheme(faces), model.scheme)
    if boxed:
        faces = in_scheme(faces, model.scheme, "the model", whole=True)
    elif len({face.image for face in faces}) < len(faces):
        raise LmkjaxError(
            f"{faces[0].origin}: some images hold several faces, and the labels lack the points "
            f"to give a model of {model.scheme} their boxes"
        )
    crop, size = model.config.crop if boxed else WHOLE, model.config.network.input_size
    ours, theirs = (naming.correspondence(s, scheme) for s in (model.scheme, choose_scheme(faces)))
    outcomes = []
    for chunk in filter(None, stream_faces(faces, crop, faults)):
        _, images, boxes = zip(*chunk, strict=True)
        found = model.locate(images, boxes if boxed else [None] * len(chunk)).points
        for (face, image, box), answer in zip(chunk, found, strict=True):
            window = window_round(box, crop)
            outcome = _Outcome(
                found=naming.carry(answer, ours),
                mean=naming.carry(from_crop(model.mean_shape, window, size), ours),
                truth=naming.carry(face.points, theirs),
                side=window[2],
                seen=Photo.of(face.image, image).digest in model.seen,
            )
            outcomes.append(outcome)
    return outcomes
