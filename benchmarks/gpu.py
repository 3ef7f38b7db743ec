"""Trains the `paper` and `large` configs on 300W and CelebA, and a small student of the larger.

    python benchmarks/gpu.py DATA runs/gpu [NAME...] [--set KEY=VALUE...]

It needs an accelerator, and carries on where it stopped. The time counts only for new run folders.
`small` is a candidate for the bundled model.
"""

import argparse
import json
from pathlib import Path

import faces_300w
import jax
from machine import describe, print_header, print_row, timed

import lmkjax

FACES = lmkjax.load_config("faces")


def train(name: str, data: Path, runs: Path, settings: list[str]) -> float:
    """Runs a config, or the `faces` student of the `large` teacher, and returns the seconds."""
    unlabelled, run = ("--unlabelled", data / "celeba"), ("--out", runs / name)
    if name != "small":
        return timed(
            *("fit", "--labels", *faces_300w.training(data), *unlabelled, *run),
            *("--config", name, "--boxes", "points", "--set", f"terms={FACES.terms}", *settings),
        )
    student = json.dumps(FACES.student.model_dump(mode="json"))
    heatmap = json.dumps(FACES.heatmap.model_dump(mode="json"))
    return timed(
        *("train-student", "--from", runs / "large", *run),
        *("--set", f"student={student}", f"heatmap={heatmap}", *settings),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*", help="any of paper, large, small (default: all)")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    names = options.names or ["paper", "large", "small"]

    # All training comes first, because scoring here takes the accelerator's memory.
    seconds = {name: train(name, options.data, options.runs, options.set) for name in names}
    print(f"{jax.devices()[0].device_kind}; {describe()}")
    print_header("config", "model", "minutes of the run", *faces_300w.COLUMNS)
    for name in names:
        for stage in ("teacher", "student")[name == "small" :]:
            figures = faces_300w.figures(options.runs / name / stage, options.data)
            print_row(name, stage, f"{seconds[name] / 60:.0f}", *figures)


if __name__ == "__main__":
    main()
