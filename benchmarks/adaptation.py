"""From humans to cats, dogs and horses: the two-step method, `fit`, and what each part of it adds.

    python benchmarks/adaptation.py DATA runs/adaptation [TABLE...] [--plot FILE]

DATA holds `300w/` in its native layout and `animals/`. Each run is one lmkjax command. The runs go
side by side, each on `--cores` cores of its own, and those that have finished are not repeated.
"""

import argparse
import json
import os
import queue
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import chain, groupby
from pathlib import Path

import animals
import numpy as np
from adaptation_plots import plot_curves
from machine import describe, timed

import lmkjax
from lmkjax.data.crops import WHOLE, to_crop, whole_box, window_round
from lmkjax.data.images import read_image
from lmkjax.data.labels import with_points
from lmkjax.data.sides import choose_scheme
from lmkjax.inference.scoring import Precision, face_errors, summarise

SHORT = ("teacher.steps=400", "student.steps=200", "augment.tumble=0")
"""The schedule on which the parts of `fit` are compared."""


@dataclass(frozen=True)
class Trial:
    """One command. `uses` has its inputs: any of labels, unlabelled, source, framed, init, faces.

    `init` starts from `animals.HUMAN_MODEL`, and `faces` from the bundled model.
    `framed` is the source, cropped like the species. Given labels, lmkjax does that itself.
    """

    table: str
    species: str
    labels: int
    method: str
    uses: str
    draw: int = 0
    settings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        words = "".join(letter if letter.isalnum() else " " for letter in self.method).split()
        return "-".join([self.species, str(self.labels), *words, str(self.draw)])

    @property
    def scored_on(self) -> str:
        return "test" if self.table in ("twostep", "fit", "bundled") else "validation"


def draws(labels: int) -> range:
    return range(3 if labels == 10 else 1)


def twostep_trials() -> Iterator[Trial]:
    counts = {"cat": (0, 10, 50, 100), "dog": (0, 10, 50, 100), "horse": (0, 10)}
    for species, each in counts.items():
        for labels in each:
            methods = {"ConvNet, target": "labels", "two-step": "labels unlabelled source"}
            if not labels:
                methods = {
                    "ConvNet, source": "framed",
                    "two-step": "unlabelled framed",
                    "ConvNet, source, unframed": "source",
                    "two-step, unframed": "unlabelled source",
                }
            if labels >= 50:
                methods["no reconstruction"] = "labels source"
            for method, uses in methods.items():
                for draw in draws(labels):
                    yield Trial("twostep", species, labels, method, uses, draw)


def fit_trials() -> Iterator[Trial]:
    yield Trial("fit", "cat", 0, "fit", "unlabelled init")
    yield Trial("fit", "cat", 0, "fit with source", "unlabelled init source")
    for species, labels in [("cat", 10), ("cat", 100), ("dog", 50)]:
        for draw in draws(labels):
            yield Trial("fit", species, labels, "fit", "labels unlabelled init", draw)


def teacher_trials() -> Iterator[Trial]:
    """Each teacher takes the same steps, and differs from the default in one thing."""
    variants = {
        "default": ("labels init",),
        "no init": ("labels",),
        "with source": ("labels init source",),
        "with reconstruction": ("labels init unlabelled", "teacher.reconstruction_rate=0.0003"),
    }
    for method, (uses, *settings) in variants.items():
        for draw in draws(10):
            yield Trial("teachers", "dog", 10, method, uses, draw, (*SHORT, *settings))


def student_trials() -> Iterator[Trial]:
    """Each draw's default teacher gets students of the same steps in all."""
    once = ("student.rounds=1", "student.steps=1000")
    variants = {
        "default": (),
        "one round": once,
        "one round, no sift": (*once, "sift.keep=1", "sift.min_peak=0", "sift.max_distance=null"),
        "control: labels alone": (*once, "sift.keep=0"),
    }
    for method in ("default", "one round"):
        yield Trial("students", "dog", 0, method, "init unlabelled", 0, (*SHORT, *variants[method]))
    for method, settings in variants.items():
        for draw in draws(10):
            yield Trial(
                "students", "dog", 10, method, "labels init unlabelled", draw, (*SHORT, *settings)
            )


TABLES = {
    "twostep": twostep_trials,
    "fit": fit_trials,
    "bundled": lambda: [Trial("bundled", "cat", 0, "fit", "unlabelled faces")],
    "teachers": teacher_trials,
    "students": student_trials,
}
split = cache(animals.split)


def command(trial: Trial, data: Path, folder: Path) -> list[object]:
    """Returns a trial's arguments, and writes the labels that they name."""
    faces, uses = split(data, trial.species, trial.scored_on), trial.uses.split()
    arguments: list[object] = ["--out", folder / "run", "--boxes", "whole", "--seed", trial.draw]
    if "labels" in uses:
        drawn = faces.draw(trial.labels, trial.draw)
        arguments += ["--labels", animals.write_labels(folder / "labels.json", drawn)]
    if "unlabelled" in uses:
        arguments += ["--unlabelled", *(face.image for face in faces.training)]
    if "source" in uses:
        arguments += ["--source", *animals.humans(data)]
    if "framed" in uses:
        arguments += ["--source", animals.write_humans_like(data, trial.species, folder / "humans")]
    if "init" in uses:
        arguments += ["--init", animals.HUMAN_MODEL]
    if trial.table == "twostep":
        # The paper trains on every label, and on three points.
        settings = ["--set", "validation.share=0", "--points", *animals.POINTS]
        return ["train-twostep", *arguments, *settings]
    if "init" not in uses:
        arguments += ["--init", "faces" if "faces" in uses else "none"]
    if trial.settings:
        arguments += [
            "--config",
            "adapt" if trial.labels else "no-labels",
            "--set",
            *trial.settings,
        ]
    if trial.table == "students":
        # A run that holds this very teacher carries on from it.
        teacher = folder_of(replace(trial, table="teachers", method="default"), folder.parents[1])
        if (teacher / "time.json").exists():
            shutil.copytree(teacher / "run", folder / "run", dirs_exist_ok=True)
    return ["train-teacher" if trial.table == "teachers" else "fit", *arguments]


def folder_of(trial: Trial, runs: Path) -> Path:
    # The unframed ConvNet sees nothing of any animal, so one run serves every species.
    return runs / trial.table / ("source" if trial.uses == "source" else trial.name)


def train(trials: list[Trial], data: Path, runs: Path, cores: int) -> None:
    """Runs the trials that have no recorded time yet, each on cores of its own."""
    available = sorted(os.sched_getaffinity(0))
    free: queue.SimpleQueue[list[int]] = queue.SimpleQueue()
    for start in range(0, len(available) - cores + 1, cores):
        free.put(available[start : start + cores])

    def run(folder: Path, trial: Trial) -> None:
        own = free.get()
        try:
            os.sched_setaffinity(0, own)  # This thread's, which its child inherits.
            seconds = timed(*command(trial, data, folder))
        finally:
            free.put(own)
        (folder / "time.json").write_text(json.dumps({"seconds": seconds, "cores": cores}))

    left = {folder_of(trial, runs): trial for trial in trials}
    left = {folder: trial for folder, trial in left.items() if not (folder / "time.json").exists()}
    with ThreadPoolExecutor(free.qsize()) as pool:
        list(pool.map(run, left, left.values()))


def score(trial: Trial, data: Path, runs: Path, stage: str = "") -> Precision:
    """Returns the precision of a trial's delivered model, or of one of its stages."""
    faces = split(data, trial.species, trial.scored_on).scored
    labels = animals.write_labels(runs / f"{trial.species}-{trial.scored_on}.json", faces)
    scores = lmkjax.evaluate(folder_of(trial, runs) / "run" / stage, labels, animals.POINTS)
    assert scores.trained_on == 0
    return scores.total.precision


def mean_position(data: Path, species: str, on: str) -> Precision:
    """Returns the precision of always answering the mean of all the species' training labels."""
    faces = split(data, species, on)
    training, scored = (
        with_points(each, animals.POINTS) for each in (faces.training, faces.scored)
    )

    def in_unit_crop(each: list) -> np.ndarray:
        windows = [window_round(whole_box(read_image(face.image)), WHOLE) for face in each]
        return to_crop(np.array([face.points for face in each]), np.array(windows), 1)

    truth = in_unit_crop(scored)
    mean = np.broadcast_to(np.nanmean(in_unit_crop(training), axis=0), truth.shape)
    return summarise(face_errors(mean, truth, choose_scheme(scored), np.ones(len(truth)))).precision


def cell(values: list[float]) -> str:
    spread = f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    return f"{np.mean(values):.1f}{spread}"


def report(table: str, trials: list[Trial], data: Path, runs: Path) -> list[dict]:
    """Prints a table, and returns its rows' mean curves."""
    teacher, stage = table in ("fit", "bundled"), "teacher" * (table == "teachers")
    columns = ["", "labels", "method", "within 10%", "within 5%", "AUC"]
    columns += ["teacher: 10%", "5%", "minutes", "cores"] * teacher
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    curves = []

    def row(species: str, labels: object, method: str, found: list, *more: str) -> None:
        figures = [
            cell([asdict(p)[key] for p in found]) for key in ("within_10", "within_5", "auc")
        ]
        cells = [f"{species}s", str(labels), method, *figures, *more]
        print(f"| {' | '.join(cells + [''] * (len(columns) - len(cells)))} |", flush=True)
        curve = np.mean([precision.curve for precision in found], axis=0)
        curves.append({"species": species, "labels": labels, "method": method, "curve": curve})

    for species, of_species in groupby(trials, lambda trial: trial.species):
        row(species, "all", "mean position", [mean_position(data, species, trials[0].scored_on)])
        for (labels, method), group in groupby(of_species, lambda t: (t.labels, t.method)):
            same, more = list(group), []
            if teacher:
                first = [score(trial, data, runs, "teacher") for trial in same]
                more = [cell([p.within_10 for p in first]), cell([p.within_5 for p in first])]
                times = [json.loads((folder_of(t, runs) / "time.json").read_text()) for t in same]
                slowest = max(times, key=lambda time: time["seconds"])
                more += [f"{slowest['seconds'] / 60:.1f}", str(slowest["cores"])]
            row(species, labels, method, [score(trial, data, runs, stage) for trial in same], *more)
    return curves


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)} (default: all)")
    parser.add_argument("--cores", type=int, default=1, help="cores a run (default: 1)")
    parser.add_argument(
        "--plot", type=Path, help="a PNG file for the curves of `twostep` and `fit`"
    )
    options = parser.parse_args()
    tables = {table: list(TABLES[table]()) for table in options.tables or TABLES}

    train(list(chain(*tables.values())), options.data, options.runs, options.cores)
    print(f"{describe()}. Minutes are the slowest draw's.")
    curves = {t: report(t, trials, options.data, options.runs) for t, trials in tables.items()}
    if options.plot:
        plot_curves(curves["twostep"] + curves.get("fit", []), options.plot)


if __name__ == "__main__":
    main()
