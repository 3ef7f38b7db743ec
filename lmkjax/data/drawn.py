"""Drawn faces with exact 68-point labels, for the demo and the tests.

A face is a 3D arrangement of points, given a build, an expression and a pose. Its parts are drawn
through the projected points, so the labels are exact by construction.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from lmkjax.data.formats.pts import write_points

OVERSAMPLING = 2

Colour = tuple[int, ...]


def draw_face(rng: np.random.Generator, size: int = 128) -> tuple[Image.Image, np.ndarray]:
    """Returns an image of a face of random pose, light, clutter and occlusion, and its points."""
    side = size * OVERSAMPLING
    scale = side * rng.uniform(0.22, 0.32)
    centre = side * (0.5 + rng.uniform(-0.06, 0.06, 2))
    points = _posed(_shape(rng), rng) * scale + centre

    image = Image.new("RGB", (side, side), _any_colour(rng))
    pen = ImageDraw.Draw(image)
    for _ in range(12):
        _clutter(pen, rng, rng.uniform(0, side, 2), side * 0.25)
    _paint(pen, rng, points, scale)
    if rng.random() < 0.35:
        _clutter(pen, rng, centre + rng.uniform(-0.8, 0.8, 2) * scale, scale * 0.45)
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5))).reduce(OVERSAMPLING)

    ramp = np.linspace(-1, 1, size)
    across, down = rng.uniform(-0.3, 0.3, 2)
    light = rng.uniform(0.7, 1.2) + across * ramp[None, :, None] + down * ramp[:, None, None]
    pixels = np.asarray(image) * light + rng.normal(0, rng.uniform(1, 6), (size, size, 3))
    # Pillow draws a point in the pixel that holds it, so these coordinates count from edges.
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), points / OVERSAMPLING - 0.5


def write_faces(folder: Path, count: int, seed: int, *, labelled: bool, size: int = 128) -> Path:
    """Draws faces into a folder, with a `.pts` file beside each if `labelled`, and returns it."""
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        image, points = draw_face(np.random.default_rng([seed, index]), size)
        image.save(folder / f"face{index:04d}.jpg", quality=90)
        if labelled:
            write_points(folder / f"face{index:04d}.pts", points)
    return folder


def _shape(rng: np.random.Generator) -> np.ndarray:
    """Returns a frontal face as `[68, 3]`, about two units wide, y down and z to the viewer."""
    u = rng.uniform

    def ring(count: int, x: float, y: float, width: float, up: float, down: float) -> np.ndarray:
        angle = np.arange(count) * 2 * np.pi / count
        height = np.where(np.sin(angle) > 0, up, down)
        return np.column_stack([x - width * np.cos(angle), y - height * np.sin(angle)])

    arc, run = np.linspace(0, np.pi, 17), np.linspace(-1, 1, 5)
    jaw = np.column_stack([-np.cos(arc), u(1.3, 1.6) * np.sin(arc) ** u(0.8, 1.2) - 0.45])
    eye_x, eye_y, eye_width, lids = u(0.36, 0.46), u(-0.55, -0.42), u(0.14, 0.2), u(0.04, 0.11)
    brow_y = eye_y - u(0.2, 0.32) - u(0.02, 0.1) * (1 - run**2)
    brows = [np.column_stack([x + 0.26 * run, brow_y]) for x in (-eye_x, eye_x)]
    eyes = [ring(6, x, eye_y, eye_width, lids, 0.8 * lids) for x in (-eye_x, eye_x)]
    tip = u(-0.08, 0.08)
    bridge = np.column_stack([np.zeros(4), np.linspace(eye_y, tip, 4)])
    base = np.column_stack([u(0.14, 0.24) * run, tip + 0.16 - 0.05 * run**2])
    mouth_y, mouth, gap, lip = u(0.42, 0.52), u(0.28, 0.44), u(0.01, 0.12), u(0.05, 0.09)
    lips = np.vstack(
        [
            ring(12, 0, mouth_y, mouth, gap / 2 + lip, gap + lip),
            ring(8, 0, mouth_y, mouth - lip, gap / 2, gap),
        ]
    )
    lips[:, 1] -= u(-0.3, 0.8) * lips[:, 0] ** 2
    flat = np.vstack([jaw, *brows, bridge, base, *eyes, lips])
    depth = 0.45 * (1 - flat[:, 0] ** 2)
    depth[:17] *= 0.6
    depth[27:36] += [0.03, 0.1, 0.18, 0.26, 0.05, 0.09, 0.12, 0.09, 0.05]
    return np.column_stack([flat * [u(0.85, 1.0), 1], depth])


def _posed(shape: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    yaw, pitch, roll = np.radians(rng.uniform(-1, 1, 3) * [35, 20, 25])
    for angle, axes in ((yaw, [0, 2]), (pitch, [1, 2]), (roll, [0, 1])):
        cos, sin = np.cos(angle), np.sin(angle)
        shape[:, axes] = shape[:, axes] @ np.array([[cos, -sin], [sin, cos]])
    return shape[:, :2]


def _any_colour(rng: np.random.Generator) -> Colour:
    return tuple(rng.integers(0, 256, 3).tolist())


def _clutter(
    pen: ImageDraw.ImageDraw, rng: np.random.Generator, centre: np.ndarray, reach: float
) -> None:
    half = rng.uniform(0.15, 1, 2) * reach
    draw = (pen.ellipse, pen.rectangle, pen.line)[rng.integers(3)]
    draw([*(centre - half), *(centre + half)], fill=_any_colour(rng), width=3)


def _paint(
    pen: ImageDraw.ImageDraw, rng: np.random.Generator, points: np.ndarray, scale: float
) -> None:
    tone = np.array([235, 185, 155]) * rng.uniform(0.4, 1.05) + rng.uniform(-12, 12, 3)
    hair = tuple((np.array([150, 110, 70]) * rng.uniform(0.05, 1)).astype(int).tolist())

    def skin(*shade: float) -> Colour:
        return tuple((tone * shade).clip(0, 255).astype(int).tolist())

    def fill(outline: np.ndarray, colour: Colour) -> None:
        pen.polygon(outline.ravel().tolist(), fill=colour)

    def stroke(line: np.ndarray, colour: Colour, width: float) -> None:
        pen.line(line.ravel().tolist(), colour, max(round(width * scale), 1), joint="curve")

    middle, across = (points[0] + points[16]) / 2, (points[16] - points[0]) / 2
    up = np.array([across[1], -across[0]]) * scale / np.linalg.norm(across)
    arc = np.linspace(0, np.pi, 15)[:, None]
    fill(middle + 1.15 * across * np.cos(arc) + rng.uniform(0.95, 1.2) * up * np.sin(arc), hair)
    fill(np.vstack([points[:17], middle + across * np.cos(arc) + 0.8 * up * np.sin(arc)]), skin(1))
    stroke(points[:17], skin(0.7), 0.03)
    for brow in (points[17:22], points[22:27]):
        stroke(brow, hair, 0.07)
    stroke(points[27:31], skin(0.75), 0.04)
    stroke(points[31:36], skin(0.5), 0.05)
    for eye in (points[36:42], points[42:48]):
        fill(eye, (240, 240, 235))
        radius = np.linalg.norm(eye[1] - eye[5]) / 2
        pen.circle((eye.mean(axis=0) + rng.uniform(-0.03, 0.03) * across).tolist(), radius, hair)
        stroke(np.vstack([eye, eye[:1]]), skin(0.3), 0.025)
    fill(points[48:60], skin(0.85, 0.5, 0.55))
    fill(points[60:68], (50, 20, 25))
