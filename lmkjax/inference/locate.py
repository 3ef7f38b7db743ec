"""From images and boxes to points, re-cropping where the box was not the one trained on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from lmkjax.config import ModelConfig
from lmkjax.data import crops
from lmkjax.inference.forward import Answers

SEARCH_SIDES = (0.75, 0.5, 1.15)
"""The windows tried in turn on an image without a box, as shares of its longer side."""
FOUND_PEAK = 0.65
"""The mean peak at which the search stops."""
MAX_RECROPS = 3
MAX_SHIFT = 0.03
MAX_ZOOM = 1.08
"""A window fits its points if theirs is shifted and zoomed from it by no more than these."""
STRAY = 0.5
"""How far from the fitted mean shape a point is a stray, in that shape's RMS radii."""


class Located(NamedTuple):
    """`Answers` in image pixels, with the `[N, 3]` windows that they came from."""

    points: np.ndarray
    peaks: np.ndarray
    confidence: np.ndarray
    windows: np.ndarray


def locate(
    run: Callable[[Sequence[np.ndarray]], Answers],
    config: ModelConfig,
    mean_shape: np.ndarray,
    images: Sequence[Image.Image],
    boxes: Sequence[np.ndarray | None],
) -> Located:
    """Finds the points of one face for each image and box. `None` is the whole image.

    A model of whole images takes one look. One trained on boxes round its points looks again
    through the box of its own answer until that fits, and keeps the look with the highest peaks.
    """
    size = config.network.input_size

    def look(faces: np.ndarray, windows: np.ndarray) -> Located:
        pairs = zip(faces, windows, strict=True)
        points, peaks, confidence = run([crops.cut(images[i], w, size) for i, w in pairs])
        return Located(crops.from_crop(points, windows, size), peaks, confidence, windows)

    def improve(faces: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Looks again at some faces, keeps what is better, and returns the faces that gained."""
        if not len(faces):
            return faces
        new = look(faces, windows[faces])
        better = new.peaks.mean(axis=1) >= best.peaks[faces].mean(axis=1)
        for kept, candidate in zip(best, new, strict=True):
            kept[faces[better]] = candidate[better]
        return faces[better]

    everyone = np.arange(len(images))
    unboxed = np.array([box is None for box in boxes])
    given = [crops.whole_box(i) if b is None else b for i, b in zip(images, boxes, strict=True)]
    windows = crops.window_round(np.array(given), config.crop)
    if config.crop.boxes == "whole":
        return look(everyone, windows)

    def searched(side: float) -> np.ndarray:
        return np.where(unboxed[:, None], windows * [1, 1, side / config.crop.margin], windows)

    best = look(everyone, searched(SEARCH_SIDES[0]))
    for side in SEARCH_SIDES[1:]:
        improve(everyone[unboxed & (best.peaks.mean(axis=1) < FOUND_PEAK)], searched(side))

    moving = everyone
    for _ in range(MAX_RECROPS):
        used = best.windows
        points = without_strays(best.points, best.peaks, mean_shape)
        own = crops.window_round(crops.points_box(points), config.crop)
        own[:, 2] = np.maximum(own[:, 2], used[:, 2] / 2)
        shifted = np.abs(own - used)[:, :2].max(axis=1) > MAX_SHIFT * used[:, 2]
        zoomed = np.abs(np.log(own[:, 2] / used[:, 2])) > np.log(MAX_ZOOM)
        moving = improve(moving[(shifted | zoomed)[moving]], own)
    return best


def without_strays(points: np.ndarray, peaks: np.ndarray, mean_shape: np.ndarray) -> np.ndarray:
    """Returns `[N, K, 2]` points with each stray moved to where the mean shape would have it.

    In a crop that is too loose, a few points land on hair or background, and the box round them
    would stay loose. The mean shape is fitted by a similarity, robustly, trusting high peaks most.
    """
    # As complex numbers, a similarity is one product and one sum.
    found, shape = points @ [1, 1j], mean_shape @ [1, 1j]
    weights = trust = peaks.astype(float) ** 4 + 1e-12
    for _ in range(4):
        share = weights / weights.sum(axis=1, keepdims=True)
        centred = shape - (share * shape).sum(axis=1, keepdims=True)
        spread = (share * np.abs(centred) ** 2).sum(axis=1, keepdims=True)
        factor = (share * found * centred.conj()).sum(axis=1, keepdims=True) / (spread + 1e-12)
        fitted = factor * centred + (share * found).sum(axis=1, keepdims=True)
        misfit = np.abs(found - fitted) / (STRAY * np.abs(factor) * shape.std() + 1e-12)
        weights = trust / (1 + (2 * misfit) ** 2)
    found = np.where(misfit > 1, fitted, found)
    return np.stack([found.real, found.imag], axis=-1)
