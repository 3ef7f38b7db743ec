"""Fitting shapes to each other, telling odd ones, and denoising them. In NumPy.

Inside, a point is the complex number `x + iy`, which makes a similarity one product and one sum.
"""

import numpy as np
from jaxtyping import Complex, Float, Int

NOISE_GROWTH = 4.0
"""A point's noise goes as its peak to minus this power."""
FLOOR = 0.002
"""The share of the mean variance that every direction gets, so that no shape is ruled out."""


def fit_similarity(
    shape: Complex[np.ndarray, " points"],
    found: Complex[np.ndarray, "faces points"],
    weights: Float[np.ndarray, "faces points"],
) -> tuple[Complex[np.ndarray, "faces 1"], Complex[np.ndarray, "faces 1"]]:
    """Returns each face's `a, b` for which `a * shape + b` is nearest, by weighted squares."""

    def mean(values: np.ndarray) -> np.ndarray:
        return (values * weights).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)

    centred = shape - mean(shape)
    factor = mean(found * centred.conj()) / (mean(abs(centred) ** 2) + 1e-12)
    return factor, mean(found) - factor * mean(shape)


def misfits(points: Float[np.ndarray, "faces points 2"]) -> Float[np.ndarray, "faces points"]:
    """Returns how far each point is from the median shape, fitted to its face by a similarity.

    The unit is that shape's RMS radius. It is NaN for missing points, and faces of under three.
    """
    found: np.ndarray = points @ [1, 1j]
    known = np.isfinite(found)
    found, result = np.nan_to_num(found), np.full(known.shape, np.nan)
    fullest = known.sum(axis=1).argmax()
    shape, used = found[fullest], known & known[fullest]
    for _ in range(4):
        sound = used.sum(axis=1) >= 3
        if not sound.any():
            return result
        factor, offset = fit_similarity(shape, found[sound], used[sound].astype(float))
        aligned: np.ndarray = (found[sound] - offset) / np.where(factor == 0, 1, factor)
        x, y = (
            np.ma.median(np.ma.array(part, mask=~known[sound]), axis=0)
            for part in (aligned.real, aligned.imag)
        )
        median = x + 1j * y
        shape, used = median.filled(0), known & ~np.ma.getmaskarray(median)
    result[sound] = abs(aligned - shape) / (median.std() + 1e-12)
    return np.where(known, result, np.nan)


def pair_skew(
    points: Float[np.ndarray, "faces points 2"], pairs: Int[np.ndarray, "pairs 2"]
) -> Float[np.ndarray, "faces pairs"]:
    """Returns how far the line across each mirror pair leans from its face's other such lines.

    On a symmetric subject they are parallel from any point of view. The lean is the line's reach
    across their common direction, in the face's RMS radii, or NaN where the pair is missing.
    """
    found: np.ndarray = points @ [1, 1j]
    across: np.ndarray = found[:, pairs[:, 0]] - found[:, pairs[:, 1]]
    # Squaring doubles the angles, so that opposite directions agree.
    doubled = np.nansum(across**2 * (abs(across) + 1e-12) ** -1, axis=1, keepdims=True)
    leaning: np.ndarray = (across * np.exp(-0.5j * np.angle(doubled))).imag
    return abs(leaning) / (np.nanstd(found, axis=1, keepdims=True) + 1e-12)


def denoise(
    points: Float[np.ndarray, "faces points 2"],
    peaks: Float[np.ndarray, "faces points"],
    gaps: Float[np.ndarray, "faces points"],
) -> Float[np.ndarray, "faces points 2"]:
    """Moves each point, the further the lower its peak, to where its face's other points put it.

    This is a Wiener filter, `μ + Σ (Σ + N)⁻¹ (shape - μ)`. The mean `μ` and covariance `Σ` are
    those of the aligned shapes themselves, and the noise `N` follows from the peaks. Its median
    is that of the `gaps` between two answers for each point, so a steady model is left alone.
    """
    found: np.ndarray = points @ [1, 1j]
    faces, count = found.shape
    if faces < 2 or count < 3:
        return points
    peaks = peaks.astype(float).clip(0.02, 1)
    centred = found - found.mean(axis=1, keepdims=True)
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    # The leading eigenvector is the mean shape, however the faces are turned.
    typical: np.ndarray = np.linalg.eigh(unit.T @ unit.conj())[1][:, -1] * count**0.5
    factor, offset = fit_similarity(typical, found, peaks**2)
    factor[factor == 0] = 1
    aligned: np.ndarray = ((found - offset) / factor).view(float)

    mean, covariance = aligned.mean(axis=0), np.cov(aligned.T)
    # The alignment leans on the noisy points too, so the filter is left free to correct it.
    moves: np.ndarray = np.array([typical, np.ones(count)])
    moves = np.concatenate([moves, 1j * moves]).view(float)
    covariance += FLOOR * covariance.diagonal().mean() * np.eye(2 * count) + 0.1 * moves.T @ moves
    doubt: np.ndarray = peaks**-NOISE_GROWTH
    doubt *= np.median(gaps / abs(factor)) / np.median(doubt)
    noises = np.repeat(doubt, 2, axis=1) ** 2 + 1e-12
    for shape, noise in zip(aligned, noises, strict=True):
        shape[:] = mean + covariance @ np.linalg.solve(covariance + np.diag(noise), shape - mean)
    moved: np.ndarray = aligned.view(complex) * factor + offset
    return np.stack([moved.real, moved.imag], axis=-1)
