"""Drawing points on images."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lmkjax.core.schemes import Scheme
from lmkjax.data import crops
from lmkjax.inference.faces import Faces

LINE = (255, 255, 255)
SURE = np.array([40, 230, 120])
UNSURE = np.array([255, 60, 50])
CONFIDENCES = (0.3, 0.85)
"""The confidences that are drawn as wholly unsure and wholly sure."""


def draw_points(
    image: Image.Image, points: np.ndarray, scheme: Scheme, confidence: np.ndarray | None = None
) -> None:
    """Draws one face on an image: lines, and dots from red (unsure) to green. Gaps stay empty."""
    pen = ImageDraw.Draw(image)
    box = crops.points_box(points)
    # The fewer the points, the larger their dots.
    radius = max((box[2:] - box[:2]).max() / np.clip(len(points) + 17, 25, 85), 1.5)
    # Pillow draws a coordinate in the pixel that holds it, counting from the pixel's edge.
    points = points + 0.5
    for segment in points[scheme.segments]:
        if np.isfinite(segment).all():
            pen.line(segment.ravel().tolist(), LINE, max(round(radius / 3), 1))
    sureness = (
        np.ones(len(points)) if confidence is None else np.interp(confidence, CONFIDENCES, (0, 1))
    )
    for point, share in zip(points, sureness, strict=True):
        if np.isfinite(point).all():
            colour = (UNSURE + share * (SURE - UNSURE)).astype(int)
            pen.circle(point.tolist(), radius, tuple(colour.tolist()))


def draw_faces(image: Image.Image, faces: Faces, scheme: Scheme) -> Image.Image:
    """Draws all of an image's faces on it, each with its track's number, and returns it."""
    for points, confidence in zip(faces.points, faces.confidence, strict=True):
        draw_points(image, points, scheme, confidence)
    if faces.tracks is not None:
        pen, font = ImageDraw.Draw(image), _font(max(min(image.size) // 30, 10))
        for track, box in zip(faces.tracks, faces.squares, strict=True):
            corner = np.maximum(box[:2] - [0, 1.3 * font.size], 0).tolist()
            pen.text(corner, str(track), LINE, font, stroke_width=1, stroke_fill="black")
    return image


_font: Callable[[int], Any] = cache(ImageFont.load_default)


def portrait(
    image: Image.Image, points: np.ndarray, scheme: Scheme, size: int = 176
) -> Image.Image:
    """Returns a square close-up of a face with its points drawn."""
    box = crops.points_box(points)
    side = max(1.5 * (box[2:] - box[:2]).max(), min(image.size) / 4)
    window = np.array([*(box[:2] + box[2:]) / 2, side])
    large = Image.fromarray(crops.cut(image, window, 2 * size))
    draw_points(large, crops.to_crop(points, window, 2 * size), scheme)
    return large.reduce(2)
