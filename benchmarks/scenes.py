"""What the benchmarks on whole photos share: the scenes, and the measure of finding faces."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

MIN_SIDE, MIN_OVERLAP, PRECISION = 24, 0.3, 0.95
VALIDATION_EVERY = 6


class Photo(NamedTuple):
    """A file, its faces' `[N, 4]` boxes, and which of those are marked as crowds."""

    path: Path
    boxes: np.ndarray
    crowd: np.ndarray


def read(data: Path, split: str) -> list[Photo]:
    """Returns the photos of `test`, or of the `train` or `validation` part of the training set."""
    part = "test" if split == "test" else "train"
    coco = json.loads((data / "scenes" / f"{part}.json").read_text())
    rows = {image["id"]: [] for image in coco["images"]}
    for face in coco["annotations"]:
        x, y, width, height = face["bbox"]
        rows[face["image_id"]].append([x, y, x + width, y + height, face["iscrowd"]])
    photos = []
    for index, image in enumerate(coco["images"]):
        if split == "test" or (index % VALIDATION_EVERY == 0) == (split == "validation"):
            faces = np.array(rows[image["id"]], float).reshape(-1, 5)
            path = data / "scenes" / image["file_name"]
            photos.append(Photo(path, faces[:, :4] - 0.5, faces[:, 4] > 0))
    return photos


def overlap(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns the intersection over union of a box with each of the others."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    both = sides.clip(min=0).prod(axis=1)
    return both / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - both)


def figures(photos: list[Photo], finds: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[float]:
    """Returns the recall at 95% precision, and the recall and precision of all the finds.

    `finds` are each photo's boxes and scores. A second find of a face is false, and one of a small
    or crowd face counts neither way.
    """
    judged, faces = [], 0
    for photo, (boxes, scores) in zip(photos, finds, strict=True):
        counted = ((photo.boxes[:, 2:] - photo.boxes[:, :2]).max(axis=1) >= MIN_SIDE) & ~photo.crowd
        faces, free = faces + counted.sum(), counted.copy()
        for index in np.argsort(-scores):
            overlaps = overlap(boxes[index], photo.boxes)
            matches = overlaps >= MIN_OVERLAP
            if (matches & free).any():
                free[np.argmax(overlaps * free)] = False
                judged.append((scores[index], True))
            elif not (matches & ~counted).any():
                judged.append((scores[index], False))
    true = np.cumsum([0] + [right for _, right in sorted(judged, key=lambda each: -each[0])])
    precision = true / np.arange(len(true)).clip(min=1)
    best = true[precision >= PRECISION].max(initial=0)
    return [100 * best / faces, 100 * true[-1] / faces, 100 * precision[-1]]
