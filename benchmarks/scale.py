"""Measures how the time and the memory of `sift` grow with the count of images.

    python benchmarks/scale.py IMAGES [--model FILE] [--counts N...]

IMAGES is a folder of pictures of one face each, which are copied as often as it takes.
"""

import argparse
import shutil
import tempfile
from itertools import cycle
from pathlib import Path

from machine import describe, measured, print_header, print_row

from lmkjax.data.images import find_images

MODEL = Path(__file__).with_name("models") / "300w.safetensors"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--model", type=Path, default=MODEL)
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    images, rows = find_images(options.images), []
    print(describe())
    print_header("images", "seconds", "peak MB", "time over the first", "memory over the first")
    # The first run only fills the cache of compilations.
    for count in (100, *options.counts):
        with tempfile.TemporaryDirectory() as scratch:
            for number, image in zip(range(count), cycle(images)):
                shutil.copy(image, Path(scratch, f"{number:07}{image.suffix}"))
            inputs = ("--unlabelled", scratch, "--model", options.model)
            rows.append(measured("sift", *inputs, "--out", Path(scratch, "run")))
        if len(rows) > 1:
            ratios = (f"{ours / first:.2f}" for ours, first in zip(rows[-1], rows[1], strict=True))
            print_row(count, *(f"{figure:.0f}" for figure in rows[-1]), *ratios)


if __name__ == "__main__":
    main()
