"""Measures video: speed, memory, and how steady and prompt the points are.

    python benchmarks/video.py DATA [PART...] [--model FILE]

The parts are `motion`, `speed` and `memory`. The faces are 300W's, pasted on a photo with no face.
"""

import argparse
import tempfile
import time
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import faces_300w
import numpy as np
import scenes
from machine import describe, measured, print_header, print_row
from PIL import Image, ImageOps

import lmkjax
from lmkjax.data.images import find_images, read_image
from lmkjax.data.video import write_frames

RATE, NOISE, SLIDE, JUMP = 30, 6.0, 0.2, 25
"""Frames a second, the sensor's noise in grey levels, and the two motions in pixels."""


def stage(data: Path, face: Path, size: tuple[int, int]) -> Image.Image:
    empty = next(photo for photo in scenes.read(data, "test") if not len(photo.boxes))
    picture, side = read_image(empty.path).resize(size), size[1] // 2
    picture.paste(read_image(face).resize((side, side)), ((size[0] - side) // 2, side // 2))
    return picture


def moved(picture: Image.Image, x: float, y: float = 0) -> Image.Image:
    """Pillow's `transform` would do, but its kernel misplaces a picture by a tenth of a pixel."""
    box = np.array([0, 0, *picture.size]) + 50 - np.array([x, y, x, y])
    return ImageOps.expand(picture, 50).resize(picture.size, Image.Resampling.LANCZOS, box.tolist())


def followed(model: lmkjax.Model, frames: Iterable[Image.Image], smooth: bool = True) -> np.ndarray:
    tracker = lmkjax.Tracker(model, smooth=smooth)
    faces = [tracker.update(frame) for frame in frames]
    assert all(each.tracks[0] == 1 for each in faces)
    return np.array([each.points[0] for each in faces])


def motion(data: Path, model: Path | None, scratch: Path) -> None:
    rng, loaded, rows = np.random.default_rng(0), lmkjax.load(model), []
    for face in find_images(faces_300w.test(data)[0])[:10]:
        picture = stage(data, face, (640, 480))
        ramp = followed(loaded, (moved(picture, SLIDE * i) for i in range(60)))[10:, :, 0].mean(1)
        line = np.polyval(np.polyfit(np.arange(len(ramp)), ramp, 1), np.arange(len(ramp)))
        shots = [np.asarray(picture)] * 70 + [np.asarray(moved(picture, JUMP))] * 20
        noisy = [(x + rng.normal(0, NOISE, x.shape)).clip(0, 255).astype(np.uint8) for x in shots]
        raw, smoothed = (followed(loaded, noisy, smooth) for smooth in (False, True))
        jitter = [np.sqrt(x[10:70].var(axis=0).sum(axis=-1).mean()) for x in (raw, smoothed)]
        arrived = (smoothed[70:] - smoothed[69])[..., 0].mean(axis=1) >= 0.9 * JUMP
        slide = [np.diff(ramp).min(), np.diff(ramp).max(), abs(ramp - line).max()]
        rows.append([*slide, *jitter, np.divide(*jitter), np.append(arrived, True).argmax()])
    ramps = (f"least step of a {SLIDE} px slide", "greatest", "furthest from a line")
    print_header("10 faces", *ramps, "jitter, px", "smoothed", "ratio", "frames to 90% of a jump")
    for name, figure in {"least": np.min, "median": np.median, "greatest": np.max}.items():
        print_row(name, *(f"{value:.2f}" for value in figure(rows, axis=0)))


def film(data: Path, path: Path, size: tuple[int, int], frames: int) -> Path:
    """Writes a video in which the picture sways."""
    picture = stage(data, find_images(faces_300w.test(data)[0])[0], size)
    angles = np.linspace(0, 2 * np.pi, 50, endpoint=False)
    cycle = [moved(picture, 40 * np.sin(angle), 15 * np.cos(angle)) for angle in angles]
    with write_frames(path, Fraction(RATE)) as add:
        for number in range(frames):
            add(cycle[number % len(cycle)], number / RATE)
    return path


def command(video: Path, model: Path | None) -> tuple[float, float]:
    """Returns the seconds and the peak megabytes of `lmkjax predict`."""
    chosen = ["--model", model] if model else []
    return measured("predict", video, "--out", video.with_suffix(".csv"), *chosen)


def speed(data: Path, model: Path | None, scratch: Path) -> None:
    video, loaded, rates = (
        film(data, scratch / "720p.mp4", (1280, 720), 1000),
        lmkjax.load(model),
        [],
    )
    for _ in range(4):
        began = time.perf_counter()
        tally = lmkjax.predict(video, model=loaded, out=scratch / "points.csv")
        rates.append(tally.frames / (time.perf_counter() - began))
        assert tally.faces == tally.frames == 1000
    print_header("1,000 frames of 720p, to CSV", "frames a second")
    print_row("`lmkjax.predict`, compiled", f"{np.median(rates[1:]):.0f}")
    print_row("`lmkjax predict`, whole process", f"{1000 / command(video, model)[0]:.0f}")


def memory(data: Path, model: Path | None, scratch: Path) -> None:
    print_header("frames of 480x360", "seconds", "peak MB")
    for frames in (1000, 10_000):
        video = film(data, scratch / f"{frames}.mp4", (480, 360), frames)
        print_row(frames, *(f"{figure:.0f}" for figure in command(video, model)))


def main() -> None:
    parts = {"motion": motion, "speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    print(describe())
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts or parts:
            parts[part](options.data, options.model, Path(scratch))


if __name__ == "__main__":
    main()
