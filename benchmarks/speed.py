"""Times a model through Python and the command line, on small and large inputs, and the demo.

python benchmarks/speed.py IMAGES [--model FILE]

IMAGES is a folder of a few thousand pictures of one face each. Run it on an idle machine.
"""

import argparse
import os
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from machine import describe, timed

import lmkjax
from lmkjax.data.crops import points_box
from lmkjax.data.images import find_images, read_image
from lmkjax.inference.model_file import BUNDLED

MANY = 2000


def milliseconds(call: Callable[[], object], repeat: int = 30) -> float:
    """Returns the median time of a call, after one that compiles."""
    call()
    return 1000 * statistics.median(timeit.repeat(call, number=1, repeat=repeat))


def in_python(model: lmkjax.Model, path: Path) -> dict[str, float]:
    """Returns the milliseconds a face of `Model.predict`."""
    small = read_image(path)
    box = points_box(model.predict(small).points)
    boxes = np.repeat(box, 64, axis=0)
    return {
        "one face in its box": milliseconds(lambda: model.predict(small, box)),
        "one face, found": milliseconds(lambda: model.predict(small)),
        "64 boxes in a call": milliseconds(lambda: model.predict(small, boxes)) / len(boxes),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--model", type=Path, default=BUNDLED)
    options = parser.parse_args()
    images = find_images(options.images)

    print(f"{describe()}\n\n| what | time |\n|---|---|")
    for name, time in in_python(lmkjax.load(options.model), images[0]).items():
        print(f"| `Model.predict`, {name} | {time:.1f} ms a face |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        model, out = ("--model", options.model), Path(scratch)
        one = ("predict", images[0], *model, "--out", out / "a.json")
        os.environ["XDG_CACHE_HOME"] = str(out / "cache")
        commands = {
            "`lmkjax --help`": ("--help",),
            "`lmkjax predict`, one image, the first time": one,
            "the same again": one,
            f"`lmkjax predict`, {len(images[:MANY])} images": (
                *("predict", *images[:MANY], *model, "--out", out / "b.json"),
            ),
            "`lmkjax demo`": ("demo", "--out", out / "demo"),
        }
        for name, arguments in commands.items():
            print(f"| {name} | {timed(*arguments):.2f} s |", flush=True)


if __name__ == "__main__":
    main()
