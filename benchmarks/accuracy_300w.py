"""Trains on 300W and CelebA with the default config, and scores the models on 300W's test sets.

    python benchmarks/accuracy_300w.py DATA runs/300w [--control]

DATA holds `300w/` in its native layout and `celeba/`. The time counts only for a new run folder.
"""

import argparse
import json
from pathlib import Path

from machine import describe, timed

import lmkjax

TRAINING = ("afw", "helen/trainset", "lfpw/trainset")
COMMON = ("helen/testset", "lfpw/testset")
CHALLENGING = "ibug"
TERMS = "Trained on 300W and CelebA: for non-commercial research only."


def row(name: str, model: Path, faces: Path) -> str:
    """Returns a model's line of the table."""
    common = [faces / folder for folder in COMMON]
    scores = lmkjax.evaluate(model, [*common, faces / CHALLENGING])
    assert scores.trained_on == 0
    *easy, hard = scores.paths.values()
    easy_nme = sum(s.nme * s.faces for s in easy) / sum(s.faces for s in easy)
    full = scores.total
    figures = [easy_nme, hard.nme, full.nme, full.nme_by["eye_corners"], full.failure_8]
    return f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument(
        "--control", action="store_true", help="also take the student's steps on the labels alone"
    )
    options = parser.parse_args()
    faces, run = options.data / "300w", options.run

    seconds = timed(
        *("fit", "--labels", *(faces / folder for folder in TRAINING)),
        *("--unlabelled", options.data / "celeba", "--out", run),
        *("--boxes", "points", "--init", "none", "--set", f"terms={TERMS}"),
    )
    print(f"fit: {seconds / 60:.1f} minutes on {describe()}")
    print(json.loads((run / "result.json").read_text())["verdict"], flush=True)
    models = {"teacher": run / "teacher", "student": run / "student"}
    if options.control:
        last = json.loads((run / "student" / "metrics.jsonl").read_text().splitlines()[-1])
        settings = ("--set", "sift.keep=0", f"student.steps={last['step']}")
        timed("train-student", "--from", run, "--out", run / "control", *settings)
        models["control"] = run / "control" / "student"

    print("| model | common | challenging | full | full, by eye corners | failures at 8% |")
    print("|---|---|---|---|---|---|")
    for name, model in models.items():
        print(row(name, model, faces))


if __name__ == "__main__":
    main()
