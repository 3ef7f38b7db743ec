"""Smoothing a face's points from frame to frame, in NumPy, with no lag that can be seen.

Each point is averaged over about twenty frames while it stays within its own noise, and follows at
once when it leaves that. The noise is measured as it goes, by second differences, which a steady
motion does not enter.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

REST_RATE = 0.05
"""The share of the way to a new answer that a point at rest goes."""
GATE = 7.0
"""A point has moved if it is this many times its noise away. A network's noise has long tails."""
NOISE_RATE = 0.1
NOISE_LIMITS = (1e-4, 6e-3)
"""The least and the most that counts as noise, as shares of the face's side."""

Points = Float[np.ndarray, "points 2"]


class Smoothed(NamedTuple):
    """The smoothed points, the last answers and their last step, and each point's noise."""

    points: Points
    raw: Points
    step: Points
    noise: Float[np.ndarray, " points"]
    frames: int


def smooth(before: Smoothed | None, raw: Points, side: float) -> Smoothed:
    """Takes in one frame's answers for a face of some side, in pixels."""
    least, most = side * np.array(NOISE_LIMITS)
    if before is None:
        return Smoothed(raw, raw, np.zeros_like(raw), np.full(len(raw), most / 2), 1)
    step, frames = raw - before.raw, before.frames + 1
    # A jerk is no noise, so one frame can raise the estimate only so far.
    jitter = np.minimum(np.linalg.norm(step - before.step, axis=1) / 6**0.5, 3 * before.noise)
    noise = before.noise + max(NOISE_RATE, 1 / frames) * (jitter - before.noise)
    noise = noise.clip(least, most)

    gap = raw - before.points
    odds = (np.linalg.norm(gap, axis=1) / (GATE * noise)) ** 6
    rate = 1 - (1 - max(REST_RATE, 1 / frames)) / (1 + odds)
    return Smoothed(before.points + rate[:, None] * gap, raw, step, noise, frames)
