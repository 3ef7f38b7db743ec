"""The animal and human sets of the adaptation benchmark, and drawing labels from them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from lmkjax import load_config
from lmkjax.data.labels import read_labels
from lmkjax.data.records import Face
from lmkjax.data.sides import choose_scheme
from lmkjax.data.store import canvas_border
from lmkjax.pipelines.labelled import LabelFiles, prepare

POINTS = ("right_eye", "left_eye", "nose")
HUMANS = ("afw", "helen/trainset", "lfpw/trainset")
HUMAN_MODEL = Path(__file__).parent / "models" / "300w.safetensors"
VALIDATION_SHARE = 0.25


@dataclass(frozen=True)
class Split:
    """The faces that a run may learn from, and those that it is scored on."""

    training: list[Face]
    scored: list[Face]

    def draw(self, count: int, seed: int) -> list[Face]:
        """Returns random training faces, which are to keep their labels."""
        order = np.random.default_rng([seed, 1]).permutation(len(self.training))
        return [self.training[index] for index in order[:count]]


def split(data: Path, species: str, on: str) -> Split:
    """Returns a species' faces, scored on its `test` set or on a `validation` part of the rest."""
    faces = read_labels(data / "animals" / species / "train")
    if on == "test":
        return Split(faces, read_labels(data / "animals" / species / "test"))
    faces = [faces[index] for index in np.random.default_rng(0).permutation(len(faces))]
    count = round(VALIDATION_SHARE * len(faces))
    return Split(faces[count:], faces[:count])


def humans(data: Path) -> list[Path]:
    """Returns 300W's training folders."""
    return [data / "300w" / folder for folder in HUMANS]


def write_humans_like(data: Path, species: str, folder: Path, size: int = 64) -> Path:
    """Writes the humans cropped as a species' training faces are on average, and their labels."""
    settings = {"points": POINTS, "crop.boxes": "whole", "network.input_size": size}
    files = LabelFiles.read(data / "animals" / species / "train", None, humans(data))
    border, faces = canvas_border(size), []
    folder.mkdir(parents=True, exist_ok=True)
    config = load_config(overrides=settings)
    for index, crop in enumerate(prepare(files, config, None, folder / ".crops").source):
        path = folder / f"{index:04d}.png"
        Image.fromarray(crop.canvas[border:-border, border:-border]).save(path)
        faces.append(Face(path, crop.points.astype(float) - border, "", crop.face.scheme))
    return write_labels(folder / "labels.json", faces)


def write_labels(path: Path, faces: list[Face]) -> Path:
    """Writes faces as a COCO file that points at their images."""
    rows = [np.column_stack([face.points, np.isfinite(face.points[:, 0])]) for face in faces]
    coco = {
        "categories": [{"id": 1, "keypoints": choose_scheme(faces).points}],
        "images": [{"id": i, "file_name": str(f.image.absolute())} for i, f in enumerate(faces)],
        "annotations": [
            {"image_id": index, "category_id": 1, "keypoints": np.nan_to_num(row).ravel().tolist()}
            for index, row in enumerate(rows)
        ],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(coco))
    return path
