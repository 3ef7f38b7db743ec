"""Trains the bundled model, and measures it on 300W's test sets.

    python benchmarks/bundled.py DATA [--train runs/faces]

DATA holds `300w/` in its native layout and `celeba/`. `--train` replaces the model in the package
with the run's student, and keeps its finder. The time counts only for a new run folder.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import faces_300w
import jax
import numpy as np
from machine import describe, print_header, print_row, timed

import lmkjax
from lmkjax.core.metrics import face_size, nme
from lmkjax.data.crops import points_box
from lmkjax.data.images import read_image
from lmkjax.data.labels import read_labels
from lmkjax.inference.forward import answer
from lmkjax.inference.model_file import BUNDLED, FILE_NAME

COVER = 0.3
"""The side of the grey square that hides a point, as a share of the face's box."""


def gigaflops(model: lmkjax.Model) -> float:
    """Returns XLA's count for one crop, decoding included. A multiply-add is two operations."""
    size = model.config.network.input_size
    run = jax.jit(partial(answer, model.config, model.scheme))
    compiled = run.lower(model.variables, np.zeros((1, size, size, 3), np.uint8))
    return compiled.cost_analysis()["flops"] / 1e9


def rank_correlation(a: np.ndarray, b: np.ndarray) -> float:
    return np.corrcoef(a.argsort().argsort(), b.argsort().argsort())[0, 1]


def confidence(model: lmkjax.Model, labels: list[Path]) -> None:
    """Prints how confidence follows the true error, and what covering a point does to it."""
    rng, faces, found, covered = np.random.default_rng(0), read_labels(labels), [], []
    for face in faces:
        image, box = read_image(face.image), points_box(face.points)
        found.append(model.predict(image, box))
        point, reach = rng.integers(len(face.points)), COVER / 2 * (box[2:] - box[:2]).max()
        corners = np.concatenate([face.points[point] - reach, face.points[point] + reach])
        image.paste("grey", tuple(corners.round().astype(int)))
        covered.append(
            [each.confidence[0, point] for each in (found[-1], model.predict(image, box))]
        )
    truth = np.stack([face.points for face in faces])
    points = np.concatenate([each.points for each in found])
    sure = np.concatenate([each.confidence for each in found])
    size = np.asarray(face_size(truth, model.scheme, "pupils"))
    errors = np.linalg.norm(points - truth, axis=-1) / size[:, None]

    by_face = rank_correlation(-sure.mean(axis=1), np.asarray(nme(points, truth, size)))
    by_point = rank_correlation(-sure.ravel(), errors.ravel())
    print(f"\nRank correlation of doubt with error: {by_face:.2f} by face, {by_point:.2f} by point")
    before, after = np.array(covered).T
    print(
        f"Covering a point takes its confidence from {before.mean():.2f} to {after.mean():.2f}, "
        f"and lowers it on {np.mean(after < before):.0%} of the faces"
    )
    print_header("confidence", "share of the points", "median error", "within 8%")
    for low, high in [(0.9, 1.01), (0.8, 0.9), (0.6, 0.8), (0.4, 0.6), (0, 0.4)]:
        if (band := (low <= sure) & (sure < high)).any():
            shares = (band.mean(), np.median(errors[band]), np.mean(errors[band] < 0.08))
            print_row(f"{low} to {min(high, 1)}", *(f"{100 * share:.1f}" for share in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--train", type=Path, metavar="RUN")
    options = parser.parse_args()
    data, run, models = options.data, options.train, {"bundled": BUNDLED}

    if run:
        seconds = timed(
            *("fit", "--config", "faces", "--labels", *faces_300w.training(data)),
            *("--unlabelled", data / "celeba", "--out", run),
        )
        print(f"fit: {seconds / 60:.1f} minutes on {describe()}")
        old, new = lmkjax.load(), lmkjax.load(run / "student")
        lmkjax.save(replace(new, finder=old.finder, terms=old.terms), BUNDLED)
        models = {"its teacher": run / "teacher" / FILE_NAME, **models}
    print_header("model", "MB", "GFLOP", *faces_300w.COLUMNS)
    for name, path in models.items():
        cost = (f"{path.stat().st_size / 1e6:.1f}", f"{gigaflops(lmkjax.load(path)):.2f}")
        print_row(name, *cost, *faces_300w.figures(path, data))
    confidence(lmkjax.load(), faces_300w.test(data))


if __name__ == "__main__":
    main()
