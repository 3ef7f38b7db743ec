"""Varied frames of a video, saved as images so that they can be learnt from and labelled."""

import logging
import shutil
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from lmkjax.data.video import describe_broken, read_frames
from lmkjax.progress import progress_bar
from lmkjax.storage import atomic_write, digest

logger = logging.getLogger(__name__)

CANDIDATES = 4
"""The fewest evenly spaced frames that are looked at for each one taken, if the video has them."""
THUMBNAIL = (32, 32)
MIN_CHANGE = 4.0
"""A frame whose thumbnail lies nearer than this to another's, in grey levels, is a copy."""


def sampled_frames(video: Path, folder: Path, count: int) -> list[Path]:
    """Returns up to `count` frames, which it saves under `folder` unless they are there."""
    key = digest(ascii([str(video.resolve()), video.stat().st_size, count]).encode())
    target = folder / f"{video.stem[:100]}-{key[:8]}"
    if not target.exists():
        chosen = _choose(video, count)
        with FileLock(folder / ".lock"):
            if not target.exists():
                _save(video, chosen, target)
    frames = sorted(target.glob("frame*.jpg"))
    logger.info("%s: %d varied frames, in %s", video, len(frames), target)
    return frames


def _choose(video: Path, count: int) -> set[int]:
    """Returns the frames' numbers. A file's own count of frames is not trusted."""
    thumbnails: dict[int, np.ndarray] = {}
    stride, broken = 1, list[int]()
    with progress_bar(video.name, None) as advance:
        for index, frame in enumerate(read_frames(video, broken)):
            if index % stride == 0:
                small = frame.image().resize(THUMBNAIL, Image.Resampling.BOX).convert("L")
                thumbnails[frame.number] = np.asarray(small).ravel()
            if len(thumbnails) == 2 * CANDIDATES * count:
                thumbnails, stride = dict(list(thumbnails.items())[::2]), 2 * stride
            advance(1)
    if broken:
        logger.warning("Skipped %s", describe_broken(video, broken))
    numbers = list(thumbnails)
    return {numbers[index] for index in farthest_apart(np.stack([*thumbnails.values()]), count)}


def farthest_apart(rows: np.ndarray, count: int) -> list[int]:
    """Picks the first row, and then each time the one furthest from all picks, but no copy."""
    rows = rows.astype(float)
    squares = np.square(rows).sum(axis=1)
    nearest, picks = np.full(len(rows), np.inf), list[int]()
    while len(picks) < count and nearest.max() >= MIN_CHANGE**2:
        picks.append(pick := int(nearest.argmax()))
        nearest = np.minimum(nearest, squares + squares[pick] - 2 * (rows @ rows[pick]))
    return picks


def _save(video: Path, chosen: set[int], target: Path) -> None:
    draft = target.with_name(f".{target.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    for frame in read_frames(video):
        if frame.number in chosen:
            with atomic_write(draft / f"frame{frame.number:07}.jpg", "wb") as file:
                frame.image().save(file, "JPEG", quality=95, subsampling=0)
    draft.rename(target)
