"""Which unlabelled images to label next: those that the model is unsure of, and that differ."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from lmkjax.data.crops import points_box
from lmkjax.data.images import read_image, stream_images
from lmkjax.data.photos import Photo, shared
from lmkjax.data.pseudo_labels import NO_FACE, UNREADABLE, PseudoLabels, ranks
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.writers import Prediction
from lmkjax.pipelines.labelled import Labelled

UNSURE_SHARE = 0.3
"""The share of the images, the worst by both scores, that the suggestions are to stand for."""
CANDIDATES = (3, 25)
"""The fewest and the most of those that are looked at for each suggestion."""


def suggest(model: Model, sifted: PseudoLabels, data: Labelled) -> list[Prediction]:
    """Returns the images most worth labelling, the best first, with the model's guesses."""
    count = data.config.suggestions
    usable = np.flatnonzero(~np.isin(sifted.verdicts, [NO_FACE, UNREADABLE]))
    doubt = ranks(-sifted.confidence[usable]) + ranks(sifted.distance[usable])
    fewest, most = count * np.array(CANDIDATES)
    unsure = usable[np.argsort(-doubt)[: max(round(UNSURE_SHARE * len(usable)), fewest)]]
    chosen = np.zeros(len(sifted.verdicts), bool)
    chosen[unsure[np.linspace(0, len(unsure) - 1, min(len(unsure), most), dtype=int)]] = True

    guesses = {face.image: face.points for face in sifted.faces(chosen)}
    photos: dict[Path, Photo] = {
        path: Photo.of(path, image)
        for path, image in chain.from_iterable(stream_images(list(guesses)))
        if not isinstance(image, LmkjaxError)
    }
    known = shared(list(photos.values()), [c.photo for c in chain(data.training, data.held_out)])
    paths = [path for path, labelled in zip(photos, known, strict=True) if not labelled]
    if not paths:
        return []
    poses = np.array([(guesses[path] / photos[path].size).ravel() for path in paths])
    looks = np.array([photos[path].thumbnail for path in paths], float)
    # Copies of an image get slightly different guesses, but are still no distance apart.
    apart = _distances(looks)
    picks = representatives(np.where(apart > 0, apart + _distances(poses), 0), count)
    return [_guess(model, paths[index]) for index in picks]


def _distances(features: np.ndarray) -> np.ndarray:
    """Returns the distance between each two rows, over the mean of all those distances."""
    distances = np.array([np.linalg.norm(features - row, axis=1) for row in features])
    return distances / (distances.mean() or 1.0)


def representatives(distances: np.ndarray, count: int) -> list[int]:
    """Picks items one by one, each to bring all items nearest to a pick.

    So any first few of the picks stand for the whole. An outlier comes late, and a copy never.
    """
    nearest = np.full(len(distances), distances.max() + 1)
    picks: list[int] = []
    while len(picks) < count and nearest.any():
        picks.append(int(np.minimum(distances, nearest).sum(axis=1).argmin()))
        nearest = np.minimum(nearest, distances[picks[-1]])
    return picks


def _guess(model: Model, path: Path) -> Prediction:
    image = read_image(path)
    faces = model.predict(image) or model.predict(image, "whole")
    if model.config.crop.boxes == "points":
        faces = replace(faces, boxes=points_box(faces.points))
    return Prediction(path, image.size, faces)
