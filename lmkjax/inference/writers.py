"""Writing predictions as they come, as COCO keypoints JSON or as CSV."""

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from lmkjax.core.schemes import Scheme
from lmkjax.data.box_files import CSV_COLUMNS
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Faces


class Prediction(NamedTuple):
    """An image's path, its width and height, and its faces."""

    image: Path
    size: tuple[int, int]
    faces: Faces


Writer = Callable[[IO[str], Scheme, Iterable[Prediction]], None]


def writer_for(path: Path) -> Writer:
    """Returns the writer that a file's name asks for."""
    writers = {".json": write_coco, ".csv": write_csv}
    if path.suffix.lower() not in writers:
        raise LmkjaxError(f"{path}: predictions are written as .json (COCO) or .csv")
    return writers[path.suffix.lower()]


def _rounded(values: np.ndarray) -> list[float]:
    return list(np.round(values.astype(float), 3).ravel().tolist())


def write_csv(file: IO[str], scheme: Scheme, predictions: Iterable[Prediction]) -> None:
    """Writes a row a face: its image and box, and each point's x, y and confidence."""
    table = csv.writer(file)
    columns = [f"{name}_{part}" for name in scheme.points for part in ("x", "y", "confidence")]
    table.writerow([*CSV_COLUMNS, *columns])
    for image, _, faces in predictions:
        # A spreadsheet would run `=1+1.jpg` as a formula. `./=1+1.jpg` is text, and the same file.
        name = f"./{image}" if str(image).lstrip().startswith(tuple("=+-@")) else str(image)
        for box, points, confidence in zip(
            faces.boxes, faces.points, faces.confidence, strict=True
        ):
            table.writerow([name, *_rounded(box), *_rounded(np.column_stack([points, confidence]))])


def write_coco(file: IO[str], scheme: Scheme, predictions: Iterable[Prediction]) -> None:
    """Writes a COCO keypoints file, with each point's confidence in `keypoint_scores`."""
    category = {
        "id": 1,
        "name": scheme.name,
        "keypoints": scheme.points,
        "skeleton": (scheme.segments + 1).tolist(),
    }
    file.write(f'{{"categories": [{json.dumps(category)}],\n"images": [')
    count = 0
    with tempfile.TemporaryFile("w+") as annotations:
        for image_id, (image, (width, height), faces) in enumerate(predictions, 1):
            entry = {"id": image_id, "file_name": str(image), "width": width, "height": height}
            file.write(("\n" if image_id == 1 else ",\n") + json.dumps(entry))
            for index, box in enumerate(faces.boxes):
                count += 1
                points, confidence = faces.points[index], faces.confidence[index]
                annotation = {
                    "id": count,
                    "image_id": image_id,
                    "category_id": 1,
                    "iscrowd": 0,
                    "bbox": _rounded(np.concatenate([box[:2], box[2:] - box[:2]])),
                    "area": round(float(np.prod(box[2:] - box[:2])), 3),
                    "num_keypoints": len(scheme),
                    "keypoints": [v for point in points for v in (*_rounded(point), 2)],
                    "keypoint_scores": _rounded(confidence),
                    "score": round(float(confidence.mean()), 3),
                }
                annotations.write(("\n" if count == 1 else ",\n") + json.dumps(annotation))
        file.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
    file.write("]}\n")
