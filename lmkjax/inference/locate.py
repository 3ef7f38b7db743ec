"""From images and boxes to points, re-cropping where the box was not the one trained on."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image

from lmkjax.config import ModelConfig
from lmkjax.core.shapes import fit_similarity
from lmkjax.data import crops
from lmkjax.inference.forward import Answers

SEARCH = (
    *((0.0, 0.0, side) for side in (0.75, 0.5, 1.15)),
    *((x, y, 0.6) for x, y in product((0.0, -0.2, 0.2), repeat=2) if x or y),
)
"""The windows tried in turn on an image without a box.

Each is its offset from the middle and its side, as shares of the image's longer side.
"""
FOUND_PEAK = 0.65
"""The mean peak at which the search stops."""
MAX_RECROPS = 3
MAX_SHIFT = 0.03
MAX_ZOOM = 1.08
"""A window fits its points if theirs is shifted and zoomed from it by no more than these."""
FAR_PEAK_SHARE = 0.85
"""If a given box is off by twice those, a re-crop needs only this share of its peaks."""
STRAY_UNBOXED, STRAY_BOXED = 0.5, 1.0
"""How far from the fitted mean shape a point is a stray, in that shape's RMS radii.

The search's windows can be very loose and breed strays. In a given box, a point half a radius out
is more often the jaw of a turned face.
"""


class Located(NamedTuple):
    """`Answers` in image pixels, with the `[N, 3]` windows that they came from."""

    points: np.ndarray
    peaks: np.ndarray
    confidence: np.ndarray
    chi_square: np.ndarray
    windows: np.ndarray


def locate(
    run: Callable[[Sequence[np.ndarray]], Answers],
    config: ModelConfig,
    mean_shape: np.ndarray,
    images: Sequence[Image.Image],
    boxes: Sequence[np.ndarray | None],
    floors: np.ndarray | float = 0.0,
) -> Located:
    """Finds the points of one face for each image and box. `None` is the whole image.

    A model of whole images takes one look. One trained on boxes round its points looks again
    through the box of its own answer until that fits, unless its peaks fall, or its mean
    confidence is below the face's floor.
    """
    size = config.network.input_size

    def look(faces: np.ndarray, windows: np.ndarray) -> Located:
        pairs = zip(faces, windows, strict=True)
        seen = run([crops.cut(images[i], w, size) for i, w in pairs])
        points = crops.from_crop(seen.points, windows, size)
        return Located(points, seen.peaks, seen.confidence, seen.chi_square, windows)

    def improve(
        faces: np.ndarray, windows: np.ndarray, share: np.ndarray | float = 1
    ) -> np.ndarray:
        """Looks again at some faces, keeps what is better, and returns the faces that gained."""
        if not len(faces):
            return faces
        new = look(faces, windows[faces])
        needed: np.ndarray = share * best.peaks.mean(axis=1)
        better: np.ndarray = new.peaks.mean(axis=1) >= needed[faces]
        for kept, candidate in zip(best, new, strict=True):
            kept[faces[better]] = candidate[better]
        return faces[better]

    everyone = np.arange(len(images))
    unboxed = np.array([box is None for box in boxes])
    given = [crops.whole_box(i) if b is None else b for i, b in zip(images, boxes, strict=True)]
    windows = crops.window_round(np.array(given), config.crop)
    if config.crop.boxes == "whole":
        return look(everyone, windows)

    def searched(window: tuple[float, float, float]) -> np.ndarray:
        moved: np.ndarray = windows[:, 2:] / config.crop.margin * np.array([window])
        moved[:, :2] += windows[:, :2]
        return np.where(unboxed[:, None], moved, windows)

    best = look(everyone, searched(SEARCH[0]))
    for window in SEARCH[1:] if unboxed.any() else ():
        improve(everyone[unboxed & (best.peaks.mean(axis=1) < FOUND_PEAK)], searched(window))

    moving = everyone
    reach = np.where(unboxed, STRAY_UNBOXED, STRAY_BOXED)
    for _ in range(MAX_RECROPS):
        if not len(moving):
            break
        used = best.windows
        points = without_strays(best.points, best.peaks, mean_shape, reach)
        own = crops.window_round(crops.points_box(points), config.crop)
        # Annotated steps spare mypy minutes of trying NumPy's overloads on one nested expression.
        smallest: np.ndarray = used[:, 2] / 2
        sides: np.ndarray = own[:, 2].clip(min=smallest)
        own[:, 2] = sides
        misfit = _misfit(own, used)
        # A loose crop makes a face small and its peaks high, so peaks alone would keep a loose box.
        share = np.where((misfit > 2) & ~unboxed, FAR_PEAK_SHARE, 1.0)
        worth: np.ndarray = (misfit > 1) & (best.confidence.mean(axis=1) >= floors)
        moving = improve(moving[worth[moving]], own, share)
    return best


def _misfit(own: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Returns how far windows are from those used, where 1 is the most that still fits."""
    shift: np.ndarray = abs(own - used)[:, :2].max(axis=1)
    zoom: np.ndarray = np.log(own[:, 2] / used[:, 2])
    shift /= MAX_SHIFT * used[:, 2]
    zoom /= math.log(MAX_ZOOM)
    return np.maximum(shift, abs(zoom))


def without_strays(
    points: np.ndarray, peaks: np.ndarray, mean_shape: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """Returns `[N, K, 2]` points with each stray moved to where the mean shape would have it.

    In a crop that is too loose, a few points land on hair or background, and the box round them
    would stay loose. The mean shape is fitted by a similarity, robustly, trusting high peaks most.
    `reach` is each face's limit, in the shape's RMS radii.
    """
    found: np.ndarray = points @ [1, 1j]
    shape: np.ndarray = mean_shape @ [1, 1j]
    trust: np.ndarray = peaks.astype(float) ** 4 + 1e-12
    weights = trust
    for _ in range(4):
        factor, offset = fit_similarity(shape, found, weights)
        fitted = factor * shape + offset
        radius: np.ndarray = abs(factor) * shape.std()
        misfit: np.ndarray = abs(found - fitted) / (reach[:, None] * radius + 1e-12)
        weights = trust / (1 + (2 * misfit) ** 2)
    found = np.where(misfit > 1, fitted, found)
    return np.stack([found.real, found.imag], axis=-1)
