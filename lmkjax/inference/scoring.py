"""Scoring predictions against labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from lmkjax.core import metrics
from lmkjax.core.schemes import Normaliser, Scheme
from lmkjax.data import crops
from lmkjax.data.store import Crop, canvas_border
from lmkjax.inference.model import Model


@dataclass(frozen=True)
class Score:
    """The accuracy on a set of faces. Every figure is in percent.

    Attributes:
        faces: How many faces were scored.
        normaliser: The length by which `nme` and the figures after it are normalised.
        nme: The normalised mean error.
        failure_8: The share of faces whose error exceeds 8%.
        failure_10: The same at 10%.
        auc_8: The area under the cumulative error curve up to 8%.
        auc_10: The same up to 10%.
        nme_by: The normalised mean error by each of the scheme's normalisers.
    """

    faces: int
    normaliser: Normaliser
    nme: float
    failure_8: float
    failure_10: float
    auc_8: float
    auc_10: float
    nme_by: dict[Normaliser, float]


Errors = dict[Normaliser, np.ndarray]
"""Each face's error by each normaliser, NaN where a face lacks the points that it needs."""


def face_errors(
    prediction: np.ndarray, truth: np.ndarray, scheme: Scheme, crop_sides: np.ndarray
) -> Errors:
    """Returns the errors of `[N, K, 2]` predictions."""
    errors = {}
    for by in scheme.normalisers:
        size = np.asarray(metrics.face_size(truth, scheme, by, crop_sides))
        errors[by] = np.asarray(metrics.nme(prediction, truth, np.where(size > 0, size, np.nan)))
    return errors


def choose_normaliser(errors: Errors) -> Normaliser:
    """Returns the first normaliser that suits nine in ten faces, or else as many as any does."""
    suited = {by: min(np.isfinite(each).mean(), 0.9) for by, each in errors.items()}
    return max(suited, key=suited.__getitem__)


def summarise(errors: Errors, by: Normaliser | None = None) -> Score:
    """Returns the score of a set of faces, by the given normaliser or the one that suits them."""
    by = by or choose_normaliser(errors)
    known = {name: each[np.isfinite(each)] for name, each in errors.items()}
    nme_by = {name: 100 * float(each.mean()) for name, each in known.items() if len(each)}
    return Score(
        faces=len(known[by]),
        normaliser=by,
        nme=nme_by.get(by, float("nan")),
        failure_8=100 * float(metrics.failure_rate(known[by], 0.08)),
        failure_10=100 * float(metrics.failure_rate(known[by], 0.10)),
        auc_8=100 * float(metrics.area_under_curve(known[by], 0.08)),
        auc_10=100 * float(metrics.area_under_curve(known[by], 0.10)),
        nme_by=nme_by,
    )


def predict_crops(model: Model, store: Sequence[Crop]) -> np.ndarray:
    """Returns a model's points for stored faces, in their canvases' pixels."""
    size = model.config.network.input_size
    frame = canvas_border(size) - 0.5 + np.array([0, 0, size, size])
    whole = model.config.crop.boxes == "whole"
    boxes = [frame if whole else crops.points_box(crop.points) for crop in store]
    return model.locate([Image.fromarray(crop.canvas) for crop in store], boxes).points


def crop_errors(model: Model, store: Sequence[Crop], prediction: np.ndarray) -> Errors:
    """Returns the errors of predictions for stored faces."""
    truth = np.stack([crop.points for crop in store])
    sides = np.full(len(store), float(model.config.network.input_size))
    return face_errors(prediction, truth, model.scheme, sides)
