"""Scoring predictions against labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from lmkjax.core import metrics
from lmkjax.core.schemes import Normaliser, Scheme
from lmkjax.data import crops
from lmkjax.data.store import Crop, canvas_border
from lmkjax.inference.model import Model


@dataclass(frozen=True)
class Precision:
    """The share of points within some distance of the truth, in percent.

    Distances are shares of the crop's side, which is the image's under the `whole` rule.

    Attributes:
        within_10: The share within 10% of the side.
        within_5: The same at 5%.
        auc: The area under `curve`.
        curve: The shares within 0, 5, ..., 100% of the side.
        by_point: The shares within 10% and 5% of each point that has labels.
    """

    within_10: float
    within_5: float
    auc: float
    curve: list[float]
    by_point: dict[str, tuple[float, float]]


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
        precision: The share of points that are near the truth. A stored result may lack it.
    """

    faces: int
    normaliser: Normaliser
    nme: float
    failure_8: float
    failure_10: float
    auc_8: float
    auc_10: float
    nme_by: dict[Normaliser, float]
    precision: Precision | None = None


class Errors(NamedTuple):
    """The errors of N faces, NaN where the labels lack what a figure needs.

    Attributes:
        by: Each face's mean error, by each normaliser.
        points: Each point's errors, as shares of the crops' sides.
    """

    by: dict[Normaliser, np.ndarray]
    points: dict[str, np.ndarray]


def face_errors(
    prediction: np.ndarray, truth: np.ndarray, scheme: Scheme, crop_sides: np.ndarray
) -> Errors:
    """Returns the errors of `[N, K, 2]` predictions."""
    errors = {}
    for by in scheme.normalisers:
        size = np.asarray(metrics.face_size(truth, scheme, by, crop_sides))
        errors[by] = np.asarray(metrics.nme(prediction, truth, np.where(size > 0, size, np.nan)))
    points = np.asarray(metrics.point_errors(prediction, truth, crop_sides))
    return Errors(errors, dict(zip(scheme.points, points.T, strict=True)))


def choose_normaliser(errors: Errors) -> Normaliser:
    """Returns the first normaliser that suits nine in ten faces, or else as many as any does."""
    suited = {by: min(np.isfinite(each).mean(), 0.9) for by, each in errors.by.items()}
    return max(suited, key=suited.__getitem__)


def summarise(errors: Errors, by: Normaliser | None = None) -> Score:
    """Returns the score of a set of faces, by the given normaliser or the one that suits them."""
    by = by or choose_normaliser(errors)
    known = {name: each[np.isfinite(each)] for name, each in errors.by.items()}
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
        precision=_precision(errors.points),
    )


def _precision(errors: dict[str, np.ndarray]) -> Precision:
    def percent(shares: ArrayLike) -> Any:
        return (100 * np.asarray(shares, float)).tolist()

    def within(each: np.ndarray) -> tuple[float, float]:
        return tuple(percent(metrics.precision(each, np.array([0.1, 0.05]))))

    together = np.stack(list(errors.values()))
    return Precision(
        *within(together),
        auc=percent(metrics.precision_auc(together)),
        curve=percent(metrics.precision_curve(together)),
        by_point={name: within(each) for name, each in errors.items() if np.isfinite(each).any()},
    )


def predict_crops(model: Model, store: Sequence[Crop]) -> np.ndarray:
    """Returns a model's points for stored faces, in their canvases' pixels."""
    size = store[0].size
    frame = canvas_border(size) - 0.5 + np.array([0, 0, size, size])
    whole = model.config.crop.boxes == "whole"
    boxes = [frame if whole else crops.points_box(crop.points) for crop in store]
    return model.locate([Image.fromarray(crop.canvas) for crop in store], boxes).points


def crop_errors(model: Model, store: Sequence[Crop], prediction: np.ndarray) -> Errors:
    """Returns the errors of predictions for stored faces."""
    truth = np.stack([crop.points for crop in store])
    sides = np.full(len(store), float(store[0].size))
    return face_errors(prediction, truth, model.scheme, sides)


def held_out_figures(model: Model, store: Sequence[Crop]) -> dict[str, float]:
    """Returns what a training journal records of the held-out faces, if there are any."""
    if not store:
        return {}
    return {"val_nme": summarise(crop_errors(model, store, predict_crops(model, store))).nme}
