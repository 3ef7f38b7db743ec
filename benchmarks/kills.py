"""Kills a tiny `fit` at random moments, and compares what it ends in with an unbroken run.

python benchmarks/kills.py [--kills N]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lmkjax.data.drawn import write_faces

TINY = Path(__file__).parents[1] / "tests" / "tiny.yaml"
LAST_MESSAGE_BEFORE_WORK = b"held out"


def start(folder: Path, run: str) -> subprocess.Popen[bytes]:
    """Starts `fit`, and returns once it has read its data and goes on to write."""
    inputs = ["--labels", folder / "labelled", "--unlabelled", folder / "unlabelled"]
    steps = ["teacher.steps=60", "student.steps=40", "student.rounds=2"]
    command = [sys.executable, "-m", "lmkjax", "fit", *inputs, "--config", TINY, "--set", *steps]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    process = subprocess.Popen([*command, "--out", folder / run], **pipes)
    next(line for line in process.stderr if LAST_MESSAGE_BEFORE_WORK in line)
    return process


def outcome(run: Path) -> dict[Path, bytes]:
    files = [*run.rglob("*.safetensors"), *run.rglob("pseudo_labels.jsonl"), run / "result.json"]
    return {file.relative_to(run): file.read_bytes() for file in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    wanted, rng = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for seed, name in enumerate(("labelled", "unlabelled")):
            write_faces(folder / name, 80, seed, labelled=not seed, size=64)
        for run in ("compiling", "unbroken"):
            process, began = start(folder, run), time.perf_counter()
            process.communicate()
        seconds, expected = time.perf_counter() - began, outcome(folder / "unbroken")
        kills = runs = 0
        while kills < wanted:
            process = start(folder, f"run{runs}")
            try:
                error = process.communicate(timeout=rng.uniform(0, seconds))[1]
            except subprocess.TimeoutExpired:
                process.kill()
                process.communicate()
                kills += 1
                if kills < wanted:
                    continue
                error = (process := start(folder, f"run{runs}")).communicate()[1]
            assert process.returncode == 0, error
            assert outcome(folder / f"run{runs}") == expected
            runs += 1
    print(
        f"{kills} kills in {runs} runs: each ended in the {len(expected)} files of an unbroken one."
    )


if __name__ == "__main__":
    main()
