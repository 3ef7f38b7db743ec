"""The pseudo-label file, and the verdicts that a sift's settings give.

The file is JSON Lines: a header, then a line for every image. Only scores are held in memory.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from lmkjax.config import SiftConfig
from lmkjax.core.schemes import Scheme
from lmkjax.core.shapes import denoise
from lmkjax.data.records import Face
from lmkjax.errors import LmkjaxError
from lmkjax.storage import check_format, format_tag, read_lines, write_lines

KEPT = "kept"
NO_FACE = "no face"
UNREADABLE = "unreadable"

Row = dict[str, Any]
"""An image's line: `image`, and either `error` or both views' points, `peaks` and three scores."""

_SCORES = ("peak", "confidence", "distance")
_SCHEME = TypeAdapter(Scheme)


def ranks(values: np.ndarray) -> np.ndarray:
    """Returns how many of the values are below each."""
    return np.searchsorted(np.sort(values), values)


def judge(
    peak: np.ndarray, confidence: np.ndarray, distance: np.ndarray, config: SiftConfig
) -> np.ndarray:
    """Returns each image's verdict: `kept`, or why not. An unreadable image's scores are NaN."""
    floor = -np.inf if config.min_confidence is None else config.min_confidence
    ceiling = np.inf if config.max_distance is None else config.max_distance
    # How high a face peaks depends on the teacher, so the better images set the standard.
    good_peak = np.percentile(peak[peak > 0], 90) if (peak > 0).any() else 1.0

    badness = {"confidence": -confidence, "distance": distance}
    rank = sum(ranks(score) for name, score in badness.items() if config.by in (name, "both"))
    order = np.argsort(rank, kind="stable")
    readable = np.sum(~np.isnan(peak))
    limited = np.argsort(order) >= round(config.min_keep * readable)
    faults = {
        UNREADABLE: np.isnan(peak),
        NO_FACE: peak < config.min_peak * good_peak,
        "low confidence": limited & (confidence < floor),
        "large distance": limited & (distance > ceiling),
    }
    verdicts = np.select(list(faults.values()), list(faults), KEPT).astype(object)
    passed = order[verdicts[order] == KEPT]
    verdicts[passed[round(config.keep * readable) :]] = "low rank"
    return verdicts


def _scores(rows: Iterable[Row]) -> np.ndarray:
    values = (row.get(name, np.nan) for row in rows for name in _SCORES)
    return np.fromiter(values, float).reshape(-1, len(_SCORES)).T


@dataclass(frozen=True, eq=False)
class PseudoLabels:
    """A sifted set of images.

    Attributes:
        path: The file, from which `rows` and `faces` read the points.
        scheme: The teacher's scheme.
        config: The settings that gave the verdicts.
        peak: Each image's mean heatmap peak.
        confidence: Its chi-square confidence.
        distance: The distance between its two views.
        verdicts: `kept`, or why it was not.
    """

    path: Path
    scheme: Scheme
    config: SiftConfig
    peak: np.ndarray
    confidence: np.ndarray
    distance: np.ndarray
    verdicts: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "PseudoLabels":
        """Reads a file's scores and verdicts."""
        if not path.is_file():
            raise LmkjaxError(f"{path}: no pseudo-labels; run `lmkjax sift` first")
        header: Any = next(read_lines(path), None)
        check_format(header, "pseudo-labels", path)
        verdicts: list[str] = []

        def noted(row: Row) -> Row:
            verdicts.append(sys.intern(row["verdict"]))
            return row

        try:
            scheme, stored = _SCHEME.validate_python(header["scheme"]), SiftConfig(**header["sift"])
            peak, confidence, distance = _scores(map(noted, _rows(path)))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise LmkjaxError(f"{path}: damaged pseudo-labels: {error!r:.200}") from None
        if len(verdicts) != header.get("images"):
            raise LmkjaxError(f"{path}: has {len(verdicts)} of its {header.get('images')} images")
        return cls(path, scheme, stored, peak, confidence, distance, np.array(verdicts, object))

    @classmethod
    def write(
        cls, path: Path, scheme: Scheme, config: SiftConfig, rows: Callable[[], Iterable[Row]]
    ) -> "PseudoLabels":
        """Judges scored images and writes them. `rows` streams them, and is called twice."""
        peak, confidence, distance = _scores(rows())
        verdicts = judge(peak, confidence, distance, config)
        header = format_tag("pseudo-labels") | {
            "images": len(verdicts),
            "sift": config.model_dump(mode="json"),
            "scheme": _SCHEME.dump_python(scheme, mode="json"),
        }
        judged = (row | {"verdict": v} for row, v in zip(rows(), verdicts, strict=True))
        write_lines(path, chain([header], judged))
        return cls(path, scheme, config, peak, confidence, distance, verdicts)

    def judged(self, config: SiftConfig) -> "PseudoLabels":
        """Returns these images with the verdicts of other settings. The file stays as it is."""
        if config == self.config:
            return self
        verdicts = judge(self.peak, self.confidence, self.distance, config)
        return replace(self, config=config, verdicts=verdicts)

    @property
    def kept(self) -> np.ndarray:
        """Which images are kept."""
        return np.asarray(self.verdicts == KEPT)

    @property
    def counts(self) -> dict[str, int]:
        """How many images have each verdict."""
        verdicts, counts = np.unique(self.verdicts, return_counts=True)
        return dict(zip(verdicts, counts.tolist(), strict=True))

    def rows(self) -> Iterator[Row]:
        """Streams the images' lines."""
        return _rows(self.path)

    def faces(self, chosen: np.ndarray, denoised: bool = False) -> list[Face]:
        """Returns the images that a mask picks, as labelled faces."""
        images, views, peaks = [], [], []
        for row in compress(self.rows(), chosen):
            images.append(row["image"])
            views.append(np.array([row["points"], row["second_points"]]))
            peaks.append(np.array(row.get("peaks") or [row["peak"]] * len(self.scheme)))
        if not images:
            return []
        first, second = np.stack(views, axis=1)
        shapes = (first + second) / 2 if self.config.average_views else first
        if denoised:
            shapes = denoise(shapes, np.array(peaks), np.linalg.norm(first - second, axis=-1))
        return [
            Face(Path(image), shape, image, self.scheme)
            for image, shape in zip(images, shapes, strict=True)
        ]


def _rows(path: Path) -> Iterator[Row]:
    return islice(read_lines(path), 1, None)
