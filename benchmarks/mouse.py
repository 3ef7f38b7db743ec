"""Fits a DeepLabCut project with default settings: the mirror mouse, with its video unlabelled.

python benchmarks/mouse.py DATA runs/mouse
"""

import argparse
import json
from pathlib import Path

from machine import describe, print_header, print_row, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    options = parser.parse_args()
    project = options.data / "formats" / "deeplabcut" / "mirror-mouse-example"
    inputs = ("--labels", project, "--unlabelled", project / "videos")
    seconds = timed("fit", *inputs, "--out", options.run)
    scores = json.loads((options.run / "result.json").read_text())["scores"]
    print_header("model", "held-out frames", "NME by the diagonal", "over the mean shape's")
    for name, score in scores.items():
        ratio = score["nme"] / scores["mean shape"]["nme"]
        print_row(name, score["faces"], f"{score['nme']:.2f}", f"{ratio:.2f}")
    print(f"fit: {seconds / 60:.1f} minutes on {describe()}")


if __name__ == "__main__":
    main()
