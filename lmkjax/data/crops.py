"""Boxes, the square windows round them, and cutting those out of images.

A box is `x0, y0, x1, y1`. A window is `x, y, side`, about its centre. Both are in image pixels.
"""

import math

import numpy as np
from PIL import Image

from lmkjax.config import CropConfig
from lmkjax.errors import LmkjaxError

WHOLE = CropConfig(boxes="whole", margin=1)
TIGHT = CropConfig(boxes="points", margin=1)
REDUCING_GAP = 3.0
"""A window that shrinks by twice this or more is first averaged in blocks, which is faster."""


def whole_box(image: Image.Image) -> np.ndarray:
    """Returns the box along the outer edges of an image's pixels."""
    return np.array([0, 0, image.width, image.height]) - 0.5


def points_box(points: np.ndarray) -> np.ndarray:
    """Returns the tight box round the points that are not missing."""
    return np.concatenate([np.nanmin(points, axis=-2), np.nanmax(points, axis=-2)], axis=-1)


def square_round(points: np.ndarray) -> np.ndarray:
    """Returns the smallest window that holds the points."""
    return window_round(points_box(points), TIGHT)


def overlaps(box: np.ndarray, image: Image.Image) -> bool:
    """Returns whether any of a box lies on the image."""
    frame = whole_box(image)
    return bool((box[:2] < frame[2:]).all() and (box[2:] > frame[:2]).all())


def check_box(box: np.ndarray, image: Image.Image, origin: str) -> None:
    """Refuses a box that has no area or misses the image, naming it by `origin`."""
    shown = f"{origin}: the box ({', '.join(f'{value:g}' for value in box)})"
    if not ((np.abs(box) < 1e9).all() and (box[2:] > box[:2]).all()):
        raise LmkjaxError(f"{shown} has no area; boxes are x0, y0, x1, y1")
    if not overlaps(box, image):
        raise LmkjaxError(f"{shown} lies outside the {image.width}x{image.height} image")


def window_round(box: np.ndarray, crop: CropConfig) -> np.ndarray:
    """Returns the window that a crop rule gives a box: padded to a square, never squashed."""
    low, high = box[..., :2], box[..., 2:]
    margin = crop.margin if crop.boxes == "points" else 1.0
    side = (high - low).max(axis=-1, keepdims=True) * margin
    return np.concatenate([(low + high) / 2, side], axis=-1)


def box_of(window: np.ndarray) -> np.ndarray:
    """Returns the box along a window's edges."""
    centre, half = window[..., :2], window[..., 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=-1)


def covered(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns, for each box and each of the others, the share of the smaller that both cover."""
    low = np.maximum(boxes[:, None, :2], others[None, :, :2])
    high = np.minimum(boxes[:, None, 2:], others[None, :, 2:])
    first, second = ((each[:, 2:] - each[:, :2]).prod(axis=1) for each in (boxes, others))
    both: np.ndarray = (high - low).clip(min=0).prod(axis=-1)
    return both / (np.minimum(first[:, None], second[None]) + 1e-12)


def window_like(points: np.ndarray, shape: np.ndarray, size: int) -> np.ndarray | None:
    """Returns the window whose crop has the points where, and as spread out as, a shape is.

    There is none unless both have two distinct points that the other has too.
    """
    both = np.isfinite(points + shape).all(axis=1)
    points, shape = points[both], shape[both]
    if both.sum() < 2 or not (np.ptp(points, axis=0).any() and np.ptp(shape, axis=0).any()):
        return None
    step = math.sqrt(points.var(axis=0).sum() / shape.var(axis=0).sum())
    offset: np.ndarray = shape.mean(axis=0) - (size - 1) / 2
    return np.append(points.mean(axis=0) - step * offset, step * size)


def to_crop(points: np.ndarray, window: np.ndarray, size: int) -> np.ndarray:
    """Maps `[..., K, 2]` points from the image to the window's `size` by `size` crop."""
    return (points - window[..., None, :2]) * (size / window[..., None, 2:]) + (size - 1) / 2


def from_crop(points: np.ndarray, window: np.ndarray, size: int) -> np.ndarray:
    """The inverse of `to_crop`."""
    return (points - (size - 1) / 2) * (window[..., None, 2:] / size) + window[..., None, :2]


def cut(image: Image.Image, window: np.ndarray, size: int, border: int = 0) -> np.ndarray:
    """Returns a window as `size` by `size` pixels, antialiased, and black beyond the image.

    A `border` adds that many pixels of the surroundings on every side.
    """
    step = float(window[2]) / size
    side = size + 2 * border
    # Pillow counts from pixels' edges, and resizes only what lies on the image.
    left, top = (float(centre) + 0.5 - step * side / 2 for centre in window[:2])

    def on_image(start: float, length: int) -> tuple[int, int]:
        first, last = math.ceil(-start / step - 1e-6), math.floor((length - start) / step + 1e-6)
        return max(first, 0), min(last, side)

    (x0, x1), (y0, y1) = on_image(left, image.width), on_image(top, image.height)
    crop = np.zeros((side, side, 3), np.uint8)
    if x0 < x1 and y0 < y1:
        source = (
            max(left + x0 * step, 0),
            max(top + y0 * step, 0),
            min(left + x1 * step, image.width),
            min(top + y1 * step, image.height),
        )
        part = image.resize((x1 - x0, y1 - y0), Image.Resampling.BICUBIC, source, REDUCING_GAP)
        crop[y0:y1, x0:x1] = np.asarray(part)
    return crop
