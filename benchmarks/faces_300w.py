"""What the 300W benchmarks share: its sets, and a model's line in a table of results."""

import json
from pathlib import Path

import lmkjax

TRAINING = ("afw", "helen/trainset", "lfpw/trainset")
COMMON = ("helen/testset", "lfpw/testset")
CHALLENGING = "ibug"
COLUMNS = ("common", "challenging", "full", "full, by eye corners", "failures at 8%")


def training(data: Path) -> list[Path]:
    """Returns the training folders."""
    return [data / "300w" / folder for folder in TRAINING]


def test(data: Path) -> list[Path]:
    """Returns the test folders, the challenging one last."""
    return [data / "300w" / folder for folder in (*COMMON, CHALLENGING)]


def few_labels(data: Path) -> tuple[list[Path], list[Path]]:
    """Returns the label files of the 48-face split, and the other training images."""
    listed = (data / "300w_lists" / "labels_50.txt").read_text().split()
    labelled = [data / "300w" / name for name in listed]
    images = {image for folder in training(data) for image in folder.glob("*.jpg")}
    return [image.with_suffix(".pts") for image in labelled], sorted(images - set(labelled))


def steps(*stages: Path) -> int:
    """Returns the steps that finished stages took in all."""
    lines = [(stage / "metrics.jsonl").read_text().splitlines()[-1] for stage in stages]
    return sum(json.loads(line)["step"] for line in lines)


def figures(model: Path, data: Path) -> list[str]:
    """Returns a model's `COLUMNS`."""
    scores = lmkjax.evaluate(model, test(data))
    assert scores.trained_on == 0
    *easy, hard = scores.paths.values()
    easy_nme = sum(s.nme * s.faces for s in easy) / sum(s.faces for s in easy)
    full = scores.total
    values = [easy_nme, hard.nme, full.nme, full.nme_by["eye_corners"]]
    return [*(f"{value:.2f}" for value in values), f"{full.failure_8:.1f}"]
