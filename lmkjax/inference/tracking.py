"""Following faces through the frames of a video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

import numpy as np
from PIL import Image

from lmkjax.core.smoothing import Smoothed, smooth
from lmkjax.data import crops
from lmkjax.data.images import ImageSource, read_image
from lmkjax.inference.faces import Faces
from lmkjax.inference.finder import MIN_BELIEF, MIN_SCORE, SAME_FACE, belief, distinct
from lmkjax.inference.locate import FOUND_PEAK
from lmkjax.inference.model import Model

SEARCH_EVERY, SEARCH_EMPTY_EVERY = 15, 3
"""Frames between looks for new faces, while some are followed and while none are."""
HELD_BELIEF = 0.25
"""A face that is being followed is given up only below this."""
SHAKEN = 0.6
"""A face whose confidence falls to this share of the last frame's may have jumped: search now."""
MEMORY = 30
"""Frames for which a lost face keeps its id."""
REACH = 2.0
"""How far, in its own sides, a face may turn up from where it was last seen."""


@dataclass
class _Track:
    id: int
    window: np.ndarray
    seen: int
    score: float = 1.0
    confidence: float = 1.0
    smoothed: Smoothed | None = None


class Tracker:
    """Marks the faces of one video's frames, which it must be given in order.

    Args:
        model: The landmark model.
        boxes: `"find"` for any number of faces, or `"whole"` for one in each frame. By default
            `"find"` if the model has a finder.
        smooth: Whether to take the jitter out of the points.
    """

    def __init__(
        self, model: Model, boxes: Literal["find", "whole"] | None = None, smooth: bool = True
    ) -> None:
        self._model, self._finds, self._smooth = model, model.mode(boxes) == "find", smooth
        self._tracks: list[_Track] = []
        self._ids = count(1)
        self._frame, self._searched = -1, -SEARCH_EVERY

    def update(self, frame: ImageSource) -> Faces:
        """Returns the faces of the next frame, with their `tracks`."""
        return self.update_many([read_image(frame)])[0]

    def update_many(self, frames: Sequence[Image.Image]) -> list[Faces]:
        """Does the same for several RGB images, in one batch where the crop rule allows."""
        if self._model.config.crop.boxes == "whole" and not self._finds:
            answers = self._model.predict_many(frames, ["whole"] * len(frames))
            return [self._identified(faces, np.ones(1)) for faces in answers]
        look = self._follow_all if self._finds else self._follow_one
        return [self._identified(*look(frame)) for frame in frames]

    def _follow_one(self, image: Image.Image) -> tuple[Faces, np.ndarray]:
        box = crops.box_of(self._tracks[0].window) if self._tracks else None
        found = self._model.locate([image], [box])
        if self._tracks and found.peaks.mean() < FOUND_PEAK:
            found = max(found, self._model.locate([image], [None]), key=lambda x: x.peaks.mean())
        return Faces.of(found, crops.whole_box(image)[None]), np.ones(1)

    def _follow_all(self, image: Image.Image) -> tuple[Faces, np.ndarray]:
        """Returns the faces, and the finder's latest score for each."""
        live = [track for track in self._tracks if track.seen == self._frame]
        boxes = crops.box_of(np.reshape([track.window for track in live], (-1, 3)))
        faces = self._model.predict_many([image], [boxes])[0]
        scores, needed = np.array([t.score for t in live]), np.full(len(live), HELD_BELIEF)
        steady = faces.scores >= SHAKEN * np.array([track.confidence for track in live])
        every = SEARCH_EVERY if live else SEARCH_EMPTY_EVERY
        if self._frame + 1 - self._searched >= every or not steady.all():
            assert self._model.finder
            self._searched, [finds] = self._frame + 1, self._model.finder.find([image])
            same = (crops.covered(faces.squares, finds.boxes) >= SAME_FACE) & steady[:, None]
            scores = (same * finds.scores).max(axis=1, initial=MIN_SCORE)
            new = ~same.any(axis=0)
            faces = faces.joined(self._model.predict_many([image], [finds.boxes[new]])[0])
            scores = np.append(scores, finds.scores[new])
            needed = np.append(needed, np.full(new.sum(), MIN_BELIEF))
        faces = replace(faces, boxes=faces.squares, scores=belief(scores, faces.scores))
        on_frame = crops.covered(faces.boxes, crops.whole_box(image)[None])[:, 0] > 0.25
        kept = np.flatnonzero((faces.scores >= needed) & on_frame)
        kept = kept[distinct(faces.boxes[kept], faces.scores[kept])]
        return faces.only(kept), scores[kept]

    def _identified(self, faces: Faces, scores: np.ndarray) -> Faces:
        """Gives each face its track, and smooths it."""
        self._frame += 1
        tracks = self._matched(crops.window_round(faces.squares, crops.TIGHT))
        points = faces.points.copy()
        for index, track in enumerate(tracks):
            before = track.smoothed if track.seen == self._frame - 1 else None
            side = np.ptp(faces.boxes[index].reshape(2, 2), axis=0).max()
            track.smoothed = smooth(before, faces.points[index], side)
            points[index] = track.smoothed.points
            track.seen, track.score = self._frame, scores[index]
            track.confidence = faces.confidence[index].mean()
        steady = replace(faces, points=points)
        # A crop round the raw points would shake with them, and shake the next ones in turn.
        for track, box in zip(tracks, steady.squares, strict=True):
            track.window = crops.window_round(box, crops.TIGHT)
        ids = np.array([track.id for track in tracks], int)
        return replace(steady if self._smooth else faces, tracks=ids).only(np.argsort(ids))

    def _matched(self, windows: np.ndarray) -> list[_Track]:
        """Pairs faces with tracks, the nearest first. The other faces start new ones."""
        self._tracks = [track for track in self._tracks if self._frame - track.seen <= MEMORY]
        known = np.reshape([track.window for track in self._tracks], (-1, 3))
        gaps = np.linalg.norm(windows[:, None] - known[None], axis=-1) / known[:, 2]
        gaps = gaps if self._finds else np.zeros_like(gaps)
        matched: dict[int, _Track] = {}
        while gaps.min(initial=np.inf) <= REACH:
            face, track = divmod(int(gaps.argmin()), len(known))
            matched[face], gaps[face], gaps[:, track] = self._tracks[track], np.inf, np.inf
        for face, window in enumerate(windows):
            if face not in matched:
                matched[face] = _Track(next(self._ids), window, self._frame)
                self._tracks.append(matched[face])
        return [matched[face] for face in range(len(windows))]
