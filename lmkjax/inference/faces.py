"""What a model answers for one image."""

from dataclasses import dataclass

import numpy as np

from lmkjax.data import crops
from lmkjax.inference.locate import Located


@dataclass(frozen=True, eq=False)
class Faces:
    """The faces of one image, in its pixels.

    Attributes:
        points: `[N, K, 2]` as `(x, y)`, in the order of the model's scheme.
        confidence: `[N, K]` in 0..1: each point's estimated chance of being right, or, for a
            two-step model, how well the point follows a small shift of the image.
        boxes: `[N, 4]` as `x0, y0, x1, y1`: the boxes that were asked about, or that were found.
        scores: `[N]` in 0..1: how sure it is that a find is a face, or else the mean confidence.
        tracks: `[N]`, in a video: numbers from 1 that stay with the faces.
    """

    points: np.ndarray
    confidence: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    tracks: np.ndarray | None = None

    @classmethod
    def of(cls, found: Located, boxes: np.ndarray) -> "Faces":
        return cls(found.points, found.confidence, boxes, found.confidence.mean(axis=1))

    def __len__(self) -> int:
        return len(self.points)

    @property
    def squares(self) -> np.ndarray:
        """`[N, 4]`, the square boxes round the points, at least a pixel wide."""
        windows = crops.square_round(self.points)
        return crops.box_of(np.maximum(windows, [[-np.inf, -np.inf, 1]]))

    def only(self, chosen: np.ndarray | slice) -> "Faces":
        """Returns some of the faces."""
        return Faces(*(None if x is None else x[chosen] for x in vars(self).values()))  # type: ignore[arg-type]

    def joined(self, others: "Faces") -> "Faces":
        """Returns these faces and then the others, without tracks."""
        names = ("points", "confidence", "boxes", "scores")
        return Faces(*(np.concatenate([getattr(self, x), getattr(others, x)]) for x in names))
