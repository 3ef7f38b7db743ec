"""Fits 48 labelled 300W faces and the other training faces unlabelled, beside a control.

    python benchmarks/few_labels.py DATA runs/few [--init imagenet|none] [--control]

DATA holds `300w/` and `300w_lists/`. The time counts only for a new run folder.
"""

import argparse
from pathlib import Path

import faces_300w
from machine import describe, print_header, print_row, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--init", choices=["imagenet", "none"], default="imagenet")
    parser.add_argument(
        "--control", action="store_true", help="also take the students' steps on the labels alone"
    )
    options = parser.parse_args()
    run, control = (options.runs / f"{options.init}{end}" for end in ("", "-control"))
    labels, unlabelled = faces_300w.few_labels(options.data)

    seconds = timed(
        *("fit", "--labels", *labels, "--unlabelled", *unlabelled, "--out", run),
        *("--boxes", "points", "--init", options.init),
    )
    print(f"fit: {seconds / 60:.1f} minutes on {describe()}")
    teacher, students = faces_300w.steps(run / "teacher"), faces_300w.steps(*run.glob("student*"))
    print_header("model", "steps in all", *faces_300w.COLUMNS)
    print_row("teacher", teacher, *faces_300w.figures(run / "teacher", options.data))
    print_row("student", teacher + students, *faces_300w.figures(run, options.data))
    if not options.control:
        return

    settings = ("sift.keep=0", "student.rounds=1", f"student.steps={students}", "suggestions=0")
    timed("train-student", "--from", run, "--out", control, "--set", *settings)
    print_row("control", teacher + students, *faces_300w.figures(control, options.data))


if __name__ == "__main__":
    main()
