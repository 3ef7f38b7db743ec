"""Times lmkjax beside dlib, in one run: from photo to points, and training.

    python benchmarks/against_dlib.py DATA photos [--predictor FILE]
    python benchmarks/against_dlib.py DATA training [--runs FOLDER] [--steps N...] [--validation]

`photos` needs dlib's `shape_predictor_68_face_landmarks.dat`, for timing alone. In `training`, both
learn from the faces that `fit` does not hold out, and dlib's model is kept in FOLDER for next time.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import dlib
import faces_300w
import numpy as np
import scenes
from machine import describe, print_header, print_row, timed
from PIL import Image

import lmkjax
from lmkjax.core.metrics import face_size, nme
from lmkjax.core.schemes import IBUG_68
from lmkjax.data.crops import points_box
from lmkjax.data.images import find_images, read_image
from lmkjax.data.labels import read_labels
from lmkjax.data.records import Face
from lmkjax.pipelines.labelled import LabelFiles, prepare

DLIB_COMMAND = """import sys, dlib
detect, predict = dlib.get_frontal_face_detector(), dlib.shape_predictor(sys.argv[1])
for name in sys.argv[3:]:
    image = dlib.load_rgb_image(name)
    print([predict(image, box).parts() for box in detect(image, int(sys.argv[2]))])
"""


def in_turns(*calls: Callable[[], object], rounds: int = 3) -> list[float]:
    """Returns each call's median seconds, after a round that warms up."""

    def seconds(call: Callable[[], object]) -> float:
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    times = [[seconds(call) for call in calls] for _ in range(rounds + 1)]
    return [statistics.median(each) for each in zip(*times[1:], strict=True)]


def photos(data: Path, predictor: Path) -> None:
    """dlib finds faces from 80 pixels up. Its own examples enlarge a photo once."""
    model, detect = lmkjax.load(), dlib.get_frontal_face_detector()
    predict = dlib.shape_predictor(str(predictor))
    small = [photo.path for photo in scenes.read(data, "test")]
    groups = list(map(read_image, find_images(data / "formats" / "dlib")))

    def enlarged(pixels: float) -> list[Image.Image]:
        zooms = [(pixels / image.width / image.height) ** 0.5 for image in groups]
        return [
            x.resize((round(z * x.width), round(z * x.height)))
            for x, z in zip(groups, zooms, strict=True)
        ]

    cases = {
        "100 scenes of 320 px": (list(map(read_image, small[::5])), (0, 1, 2)),
        "9 group photos of 500 px": (groups, (0, 1)),
        "those at 2 megapixels": (enlarged(2e6), (0,)),
        "two of those at 24 megapixels": (enlarged(24e6)[:2], (0,)),
    }
    print_header(
        "photos", "dlib enlarges", "lmkjax, ms a photo", "dlib", "ratio", "faces", "dlib's"
    )
    for name, (images, enlargements) in cases.items():
        arrays = list(map(np.asarray, images))
        for times in enlargements:

            def ours(images: Sequence[Image.Image] = images) -> int:
                return sum(len(model.predict(image)) for image in images)

            def theirs(arrays: Sequence[np.ndarray] = arrays, times: int = times) -> int:
                return len([predict(x, box) for x in arrays for box in detect(x, times)])

            a, b = (1000 * each / len(images) for each in in_turns(ours, theirs))
            print_row(name, times, f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}", ours(), theirs())

    print_header("whole process, with dlib enlarging twice", "lmkjax, s", "dlib", "ratio")
    with tempfile.TemporaryDirectory() as scratch:
        for files in (small[:1], small):
            command = [sys.executable, "-c", DLIB_COMMAND, predictor, "2", *files]
            a, b = in_turns(
                lambda files=files: timed("predict", *files, "--out", Path(scratch, "a.csv")),
                lambda command=command: subprocess.run(command, check=True, capture_output=True),
                rounds=3 if len(files) == 1 else 1,
            )
            print_row(f"{len(files)} scenes", f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}")


def rectangle(points: np.ndarray) -> dlib.rectangle:
    return dlib.rectangle(*np.rint(points_box(points)).astype(int).tolist())


def train_dlib(faces: Sequence[Face], model: Path) -> float:
    """Trains with default options on the faces and their mirror images, as dlib's examples do."""
    began, images, shapes = time.perf_counter(), [], []
    for face in faces:
        image = np.asarray(read_image(face.image).convert("L"))
        mirrored = face.points[IBUG_68.mirror_order] * [-1, 1] + [image.shape[1] - 1, 0]
        for pixels, points in ((image, face.points), (image[:, ::-1].copy(), mirrored)):
            parts = [dlib.point(*each) for each in np.rint(points).astype(int).tolist()]
            images.append(pixels)
            shapes.append([dlib.full_object_detection(rectangle(points), parts)])
    options = dlib.shape_predictor_training_options()
    dlib.train_shape_predictor(images, shapes, options).save(str(model))
    return time.perf_counter() - began


def dlib_error(model: Path, faces: Sequence[Face]) -> float:
    predict, truth = dlib.shape_predictor(str(model)), np.stack([face.points for face in faces])
    found = [
        [
            (p.x, p.y)
            for p in predict(
                np.asarray(read_image(f.image).convert("L")), rectangle(f.points)
            ).parts()
        ]
        for f in faces
    ]
    return 100 * float(
        nme(np.array(found, float), truth, face_size(truth, IBUG_68, "pupils")).mean()
    )


def training(
    data: Path, runs: Path, steps: Sequence[int], validation: bool, more: list[str]
) -> None:
    folders, config = (
        faces_300w.training(data),
        lmkjax.load_config(overrides={"crop.boxes": "points"}),
    )
    with tempfile.TemporaryDirectory() as scratch:
        split = prepare(LabelFiles.read(folders, None, None), config, None, Path(scratch))
        learnt, held_out = ([c.face for c in each] for each in (split.training, split.held_out))
    scored = [face.origin for face in held_out] if validation else faces_300w.test(data)
    model, record = runs / "dlib.dat", runs / "dlib.json"
    if not record.exists():
        runs.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(train_dlib(learnt, model)))
    theirs = json.loads(record.read_text())
    print_header("trainer", "seconds", "of dlib's", "NME")
    print_row("dlib", f"{theirs:.0f}", "", f"{dlib_error(model, read_labels(scored)):.2f}")
    for count in steps:
        with tempfile.TemporaryDirectory() as run:
            settings = ("--boxes", "points", "--init", "none", "--set", f"teacher.steps={count}")
            ours = timed("train-teacher", "--labels", *folders, "--out", run, *settings, *more)
            error = lmkjax.evaluate(Path(run, "teacher"), scored).total.nme
        print_row(f"lmkjax, {count} steps", f"{ours:.0f}", f"{ours / theirs:.3f}", f"{error:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["photos", "training"])
    stock = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
    parser.add_argument("--predictor", type=Path, default=stock)
    parser.add_argument("--runs", type=Path, default=Path("runs/dlib"))
    parser.add_argument("--steps", type=int, nargs="*", default=[800, 4000])
    parser.add_argument("--validation", action="store_true", help="score the held-out faces")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    print(f"{describe()}, dlib {dlib.__version__}")
    if options.part == "photos":
        photos(options.data, options.predictor)
    else:
        training(options.data, options.runs, options.steps, options.validation, options.set)


if __name__ == "__main__":
    main()
