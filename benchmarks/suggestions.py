"""Ten labelled cats with `fit`'s defaults, and whether its ten suggestions beat ten random ones.

    python benchmarks/suggestions.py DATA runs/suggestions [--draws N...]

DATA holds `animals/`. Runs that have finished are not repeated.
"""

import argparse
from pathlib import Path

import animals
import numpy as np
from machine import describe, print_header, print_row, timed

import lmkjax
from lmkjax.data.labels import read_labels

COUNT = 10
TEACHER = ("--set", "teacher.steps=300")
"""The length of the teachers on which the two kinds of added labels are compared."""


def models(cats: animals.Split, draw: int, folder: Path) -> dict[str, Path]:
    """Trains a draw's three models."""
    drawn, seed = cats.draw(2 * COUNT, draw), ("--seed", draw)
    first, run = drawn[:COUNT], folder / "fit"
    if not (run / "result.json").exists():
        labels = ("--labels", animals.write_labels(folder / "fit.json", first))
        images = ("--unlabelled", *(face.image for face in cats.training))
        seconds = timed("fit", *labels, *images, "--boxes", "whole", "--out", run, *seed)
        print(f"draw {draw}: fit took {seconds / 60:.1f} minutes on {describe()}", flush=True)

    truth = {face.image.absolute(): face for face in cats.training}
    suggested = [truth[face.image] for face in read_labels(run / "label_next.json")[:COUNT]]
    trained = {"10 labels, teacher": run / "teacher", "10 labels, fit": run}
    for name, added in {"random": drawn[COUNT:], "suggested": suggested}.items():
        labels = ("--labels", animals.write_labels(folder / f"{name}.json", first + added))
        timed("train-teacher", *labels, "--boxes", "whole", "--out", folder / name, *seed, *TEACHER)
        trained[f"10 and 10 {name}, short teacher"] = folder / name / "teacher"
    return trained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    cats = animals.split(options.data, "cat", "test")
    test = animals.write_labels(options.runs / "test.json", cats.scored)

    draws = [models(cats, draw, options.runs / str(draw)) for draw in options.draws]
    print_header("model", "within 10%", "within 5%", "NME of all 9 points", "that, by draw")
    for name in draws[0]:
        three = [lmkjax.evaluate(d[name], test, animals.POINTS).total.precision for d in draws]
        errors = [lmkjax.evaluate(draw[name], test).total.nme for draw in draws]
        means = np.mean(
            [(p.within_10, p.within_5, e) for p, e in zip(three, errors, strict=True)], 0
        )
        print_row(name, *(f"{x:.1f}" for x in means), ", ".join(f"{e:.1f}" for e in errors))


if __name__ == "__main__":
    main()
