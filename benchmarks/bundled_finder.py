"""Trains the bundled finder.

    python benchmarks/bundled_finder.py DATA runs/finder [--install] [--set KEY=VALUE...]

It learns from five sixths of `scenes/train`, and from collages of those photos and 300W's training
faces. The run's folder gets the bundled model with the new finder, and `--install` copies that into
the package. It takes 45 minutes on one core, and carries on where it stopped.
"""

import argparse
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import faces_300w
import numpy as np
import scenes
import yaml
from PIL import Image

import lmkjax
from lmkjax.data import crops, tiles
from lmkjax.data.batches import mixture
from lmkjax.data.images import read_image
from lmkjax.data.labels import read_labels
from lmkjax.data.streams import map_ahead
from lmkjax.inference.finder import Finder
from lmkjax.inference.model_file import BUNDLED, FILE_NAME
from lmkjax.pipelines.finding import train_finder, untrained_finder
from lmkjax.pipelines.start import Start

TERMS = "Its finder was trained on WIDER FACE (CC BY-NC-ND), PASCAL VOC and 300W."
SMALLEST = 0.015
DROP, SIDE = 0.126, 0.92
"""The square round a face's points, from WIDER's box: the medians over training faces.

Its centre is lower by a share of the box's height, and its side is a share of the root of the area.
"""

Boxed = tuple[Image.Image, np.ndarray]


def boxed_scene(photo: scenes.Photo) -> Boxed:
    """Returns a photo and its faces' squares. A crowd's is too small to be learnt either way."""
    sides = photo.boxes[:, 2:] - photo.boxes[:, :2]
    centres = photo.boxes[:, :2] + sides * [0.5, 0.5 + DROP]
    side = np.where(photo.crowd, 0, SIDE * np.sqrt(sides.prod(axis=1)))
    return read_image(photo.path), np.column_stack([centres, side])


def collage(seed: int, photos: list[Boxed], close_ups: list[Boxed]) -> Boxed:
    """Returns a photo with a few others, and close-ups of every size, pasted over it."""
    rng = np.random.default_rng(seed)
    image, faces = photos[rng.integers(len(photos))]
    image = image.copy()
    for _ in range(rng.integers(1, 5)):
        source = close_ups if rng.random() < 0.6 else photos
        patch, theirs = source[rng.integers(len(source))]
        limits = (20, 520) if source is close_ups else (120, 320)
        zoom = np.exp(rng.uniform(*np.log(limits))) / max(patch.size)
        size = np.rint(zoom * np.array(patch.size)).astype(int).clip(min=1)
        corner = np.rint(rng.uniform(0.15, 0.85, 2) * image.size - size / 2).astype(int)
        image.paste(patch.resize(tuple(size), Image.Resampling.BICUBIC), tuple(corner))
        hidden = crops.covered(crops.box_of(faces), np.array([[*corner, *corner + size]]))[:, 0]
        centres = (theirs[:, :2] + 0.5) * size / patch.size - 0.5 + corner
        pasted = np.column_stack([centres, zoom * theirs[:, 2]])
        shown = ((centres > 0) & (centres < image.size)).all(axis=1)
        faces = np.concatenate([faces[hidden < 0.5], pasted[shown]])
    return image, faces


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--install", action="store_true")
    parser.add_argument("--collages", type=int, default=4000)
    parser.add_argument("--share", type=float, default=0.5, help="of a batch, for plain photos")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lmkjax").setLevel(logging.INFO)
    changes = {k: yaml.safe_load(v) for k, v in (each.split("=", 1) for each in options.set)}
    config = lmkjax.load_config(Path(__file__).with_suffix(".yaml"), changes)
    finder = untrained_finder(config.finder.network, SMALLEST, Start("none"), config.seed)

    photos = list(map_ahead(boxed_scene, scenes.read(options.data, "train")))
    close_ups = [
        (read_image(face.image), crops.square_round(face.points[None]))
        for face in read_labels(faces_300w.training(options.data))
    ]

    def tile(number: int) -> tiles.Scene:
        photo = photos[number] if number < len(photos) else collage(number, photos, close_ups)
        return tiles.cut_scenes(*photo, finder.config)[0]

    cut = tiles.padded(list(map_ahead(tile, range(len(photos) + options.collages))))
    pools = mixture(cut[: len(photos)], cut[len(photos) :], config.finder.batch_size, options.share)
    held_out = scenes.read(options.data, "validation")
    images = [read_image(photo.path) for photo in held_out]

    def validate(latest: Finder) -> dict[str, float]:
        return {"val_recall": scenes.figures(held_out, latest.find(images))[0]}

    finder = train_finder(finder, pools, config, options.run, 0, validate)
    model = lmkjax.load()
    terms = model.terms if TERMS in model.terms else f"{model.terms} {TERMS}"
    lmkjax.save(replace(model, finder=finder, terms=terms), options.run / FILE_NAME)
    if options.install:
        shutil.copy(options.run / FILE_NAME, BUNDLED)


if __name__ == "__main__":
    main()
