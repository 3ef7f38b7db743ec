"""Draws the README's picture: the demo's model on faces that it has not seen.

lmkjax demo && python benchmarks/demo_picture.py lmkjax-demo docs/demo.jpg
"""

import argparse
from pathlib import Path

from PIL import Image

import lmkjax
from lmkjax.data.images import find_images, read_image
from lmkjax.report.overlays import portrait

COUNT, SIDE = 5, 176


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    model, row = lmkjax.load(options.run), Image.new("RGB", (COUNT * SIDE, SIDE))
    for index, path in enumerate(find_images(options.run / "drawn-faces" / "test")[:COUNT]):
        image = read_image(path)
        points = model.predict(image).points[0]
        row.paste(portrait(image, points, model.scheme, SIDE), (index * SIDE, 0))
    row.save(options.out, quality=90)


if __name__ == "__main__":
    main()
