"""What both sides of a comparison are given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmkjax.config import Config
from lmkjax.presets import load_config

# PyTorch has no Muon for convolutions, and the peer does not bend faces.
_SHARED = {"optimiser.name": "adamw", "augment.bend": 0.0}
CONFIGS = {
    "light": ("default", _SHARED | {"network.layers": "light"}),
    "resnet18": ("default", _SHARED | {"network.layers": "resnet18"}),
    "paper": ("paper", {}),
}


class Contestant(NamedTuple):
    """A call to time, which returns when its work is done, and what it does."""

    run: Callable[[], object]
    items: int
    weights: int = 0
    flops: float = 0


@dataclass(frozen=True)
class Workload:
    """A network's name, how many images a round takes, and a folder of them where it needs one."""

    network: str
    items: int
    images: Path

    @property
    def config(self) -> Config:
        preset, changes = CONFIGS[self.network]
        return load_config(preset, changes | {"crop.boxes": "whole"})

    @property
    def files(self) -> list[Path]:
        return sorted(self.images.glob("*.jpg"))[: self.items]


def canvases(size: int, points: int, count: int = 512) -> tuple[np.ndarray, np.ndarray]:
    """Returns random canvases round inputs of a size, and points on them."""
    rng, side = np.random.default_rng(0), size + size // 4 * 2
    pixels = rng.integers(0, 256, (count, side, side, 3), np.uint8)
    return pixels, rng.uniform(0.3 * side, 0.7 * side, (count, points, 2)).astype(np.float32)
