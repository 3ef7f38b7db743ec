"""Writing predictions as they come, as COCO keypoints JSON or as CSV."""

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from lmkjax.core.schemes import Scheme
from lmkjax.data.box_files import CSV_COLUMNS
from lmkjax.data.formats.coco import annotation_of, category_of
from lmkjax.data.tables import as_text
from lmkjax.errors import LmkjaxError
from lmkjax.inference.faces import Faces


class Prediction(NamedTuple):
    """A file's path, its width and height, its faces, and in a video the frame and its time."""

    image: Path
    size: tuple[int, int]
    faces: Faces
    frame: int | None = None
    seconds: float = 0.0

    @property
    def when(self) -> dict[str, float]:
        return (
            {} if self.frame is None else {"frame": self.frame, "seconds": round(self.seconds, 4)}
        )


Writer = Callable[[IO[str], Scheme, Iterable[Prediction]], None]


def writer_for(path: Path, video: bool) -> Writer:
    """Returns the writer that a file's name asks for. `video` says whether frames will come."""
    writers: dict[str, Writer] = {".json": write_coco, ".csv": partial(write_csv, video=video)}
    if path.suffix.lower() not in writers:
        raise LmkjaxError(f"{path}: predictions are written as .json (COCO) or .csv")
    return writers[path.suffix.lower()]


def _rounded(values: np.ndarray) -> list[float]:
    return list(np.round(values.astype(float), 3).ravel().tolist())


def write_csv(
    file: IO[str], scheme: Scheme, predictions: Iterable[Prediction], video: bool = False
) -> None:
    """Writes a row a face: its image and box, and each point's x, y and confidence."""
    table = csv.writer(file)
    columns = [f"{name}_{part}" for name in scheme.points for part in ("x", "y", "confidence")]
    table.writerow([*CSV_COLUMNS, *map(as_text, columns), *["frame", "seconds", "track"] * video])
    for each in predictions:
        name, faces = as_text(str(each.image), "./"), each.faces
        for index, box in enumerate(faces.boxes):
            points = np.column_stack([faces.points[index], faces.confidence[index]])
            tracked = [] if faces.tracks is None else [*each.when.values(), faces.tracks[index]]
            table.writerow(
                [name, *_rounded(box), *_rounded(points), *(tracked or [""] * 3 * video)]
            )


def write_coco(file: IO[str], scheme: Scheme, predictions: Iterable[Prediction]) -> None:
    """Writes a COCO keypoints file, with each point's confidence in `keypoint_scores`."""
    file.write(f'{{"categories": [{json.dumps(category_of(scheme))}],\n"images": [')
    count = 0
    with tempfile.TemporaryFile("w+") as annotations:
        for image_id, each in enumerate(predictions, 1):
            (width, height), faces = each.size, each.faces
            entry = {"id": image_id, "file_name": str(each.image), "width": width, "height": height}
            entry |= each.when
            file.write(("\n" if image_id == 1 else ",\n") + json.dumps(entry))
            for index, box in enumerate(faces.boxes):
                count += 1
                annotation = {
                    "id": count,
                    "image_id": image_id,
                    **annotation_of(faces.points[index], box),
                    "keypoint_scores": _rounded(faces.confidence[index]),
                    "score": round(float(faces.scores[index]), 3),
                    **({} if faces.tracks is None else {"track_id": int(faces.tracks[index])}),
                }
                annotations.write(("\n" if count == 1 else ",\n") + json.dumps(annotation))
        file.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
    file.write("]}\n")
