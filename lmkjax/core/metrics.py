"""Normalised mean error (equation 5 of Chia and Ding), and precision (Frade and Nascimento)."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from lmkjax.core.schemes import Normaliser, Scheme
from lmkjax.errors import LmkjaxError


def face_size(
    points: Float[ArrayLike, "*batch points 2"],
    scheme: Scheme,
    by: Normaliser,
    crop_side: Float[ArrayLike, "..."] = jnp.nan,
) -> Float[Array, "*batch"]:
    """Returns the length that errors are divided by, or NaN where its points are missing.

    `pupils` and `eye_corners` are the distances between them. Of the box round the points, `box`
    is the geometric mean of the sides and `diagonal` the diagonal. `crop` is `crop_side`.
    """
    points = jnp.asarray(points)
    sides = jnp.nanmax(points, axis=-2) - jnp.nanmin(points, axis=-2)
    if by == "box":
        return jnp.sqrt(sides.prod(axis=-1))
    if by == "diagonal":
        return jnp.linalg.norm(sides, axis=-1)
    if by == "crop":
        return jnp.full(points.shape[:-2], crop_side)
    if by == "pupils" and scheme.pupils:
        a, b = (points[..., scheme.indices(eye), :].mean(axis=-2) for eye in scheme.pupils)
    elif by == "eye_corners" and scheme.eye_corners:
        a, b = (points[..., index, :] for index in scheme.indices(scheme.eye_corners))
    else:
        raise LmkjaxError(f"scheme {scheme} has no normaliser {by!r}")
    return jnp.linalg.norm(a - b, axis=-1)


def nme(
    prediction: Float[ArrayLike, "*batch points 2"],
    truth: Float[ArrayLike, "*batch points 2"],
    size: Float[ArrayLike, "*batch"],
) -> Float[Array, "*batch"]:
    """Returns each face's `mean ‖truth - prediction‖ / size`, over the points not missing.

    >>> float(nme(jnp.array([[3.0, 4.0], [0.0, 0.0]]), jnp.zeros((2, 2)), 10.0))
    0.25
    """
    known = jnp.isfinite(truth).all(axis=-1)
    distances = jnp.linalg.norm(jnp.asarray(prediction) - jnp.nan_to_num(truth), axis=-1)
    return jnp.mean(distances, axis=-1, where=known) / size


def failure_rate(errors: Float[ArrayLike, " faces"], threshold: float) -> Float[Array, ""]:
    """Returns the share of faces whose error exceeds the threshold."""
    return jnp.mean(jnp.asarray(errors) > threshold)


def area_under_curve(errors: Float[ArrayLike, " faces"], limit: float) -> Float[Array, ""]:
    """Returns the exact area under the cumulative error curve up to `limit`, scaled to 0..1."""
    return jnp.mean(jnp.maximum(1 - jnp.asarray(errors) / limit, 0.0))


def point_errors(
    prediction: Float[ArrayLike, "faces points 2"],
    truth: Float[ArrayLike, "faces points 2"],
    side: Float[ArrayLike, " faces"],
) -> Float[Array, "faces points"]:
    """Returns each point's error as a share of its image's side, or NaN where it is missing."""
    return jnp.linalg.norm(jnp.asarray(prediction) - truth, axis=-1) / jnp.asarray(side)[:, None]


def precision(
    errors: Float[ArrayLike, "*shape"], thresholds: Float[ArrayLike, " thresholds"]
) -> Float[Array, " thresholds"]:
    """Returns the share of the points not missing whose error is within each threshold.

    >>> precision(jnp.array([0.02, 0.08, jnp.nan]), jnp.array([0.05, 0.1])).tolist()
    [0.5, 1.0]
    """
    errors = jnp.ravel(errors)[None]
    return jnp.mean(errors <= jnp.asarray(thresholds)[:, None], axis=1, where=~jnp.isnan(errors))


def precision_curve(errors: Float[ArrayLike, "*shape"]) -> Float[Array, " 21"]:
    """Returns the precision at 0, 5, ..., 100% of the side, which the paper calls a ROC curve."""
    return precision(errors, jnp.arange(21) / 20)


def precision_auc(errors: Float[ArrayLike, "*shape"]) -> Float[Array, ""]:
    """Returns the area under `precision_curve` by the trapezoid rule, the paper's "ROC AUC"."""
    return jnp.trapezoid(precision_curve(errors), dx=1 / 20)
