"""Measures finding faces in whole photos.

    python benchmarks/photos.py DATA [PART...] [--validation] [--cats RUN]

The parts are `scenes`, `pasted` and `boxes`, for the bundled model, and `cats`, which trains into
RUN. `--validation` takes training data in place of the test sets, for choosing settings.
"""

import argparse
from pathlib import Path

import faces_300w
import numpy as np
import scenes
from machine import describe, print_header, print_row, timed
from PIL import Image

import lmkjax
from lmkjax.core.metrics import face_size, nme
from lmkjax.data import crops
from lmkjax.data.images import read_image
from lmkjax.data.labels import read_labels
from lmkjax.data.photos import Photo
from lmkjax.data.records import Face

PICTURE = (1280, 960)
PASTED_SIDES = (100, 900)
"""The least and the greatest side of a pasted crop, whose face spans about 0.6 of it."""


def in_scenes(model: lmkjax.Model, data: Path, split: str) -> None:
    photos = scenes.read(data, split)
    images = [read_image(photo.path) for photo in photos]
    found = model.predict_many(images, ["find"] * len(images))
    everything = model.predict_many(images, ["find"] * len(images), min_belief=0)
    rows = {
        "the finder alone": model.finder.find(images),
        "with the landmark model, any score": [(each.boxes, each.scores) for each in everything],
        "`predict`": [(each.boxes, each.scores) for each in found],
    }
    print_header("finds", "recall at 95% precision", "recall", "precision")
    for name, finds in rows.items():
        print_row(name, *(f"{figure:.1f}" for figure in scenes.figures(photos, finds)))
    empty = [len(each) for photo, each in zip(photos, found, strict=True) if not len(photo.boxes)]
    print(f"{np.count_nonzero(empty)} of the {len(empty)} photos without a face get a find.")


def unseen_faces(model: lmkjax.Model, data: Path, split: str) -> list[Face]:
    if split == "test":
        return read_labels(faces_300w.test(data))
    faces = read_labels(faces_300w.training(data))
    return [f for f in faces if Photo.of(f.image, read_image(f.image)).digest not in model.seen]


def pasted(model: lmkjax.Model, data: Path, split: str) -> None:
    """Pastes each crop onto an enlarged photo that has no face."""
    rng, rows = np.random.default_rng(0), []
    empty = [photo.path for photo in scenes.read(data, split) if not len(photo.boxes)]
    for face in unseen_faces(model, data, split):
        picture, crop = read_image(rng.choice(empty)).resize(PICTURE), read_image(face.image)
        zoom = np.exp(rng.uniform(*np.log(PASTED_SIDES))) / max(crop.size)
        size = np.rint(zoom * np.array(crop.size)).astype(int)
        corner = rng.integers(0, PICTURE - size + 1)
        picture.paste(crop.resize(tuple(size), Image.Resampling.BICUBIC), tuple(corner))
        truth = (face.points + 0.5) * size / crop.size - 0.5 + corner
        box = crops.points_box(truth)
        found, given = model.predict(picture), model.predict(picture, box)
        overlaps = scenes.overlap(box, found.boxes)
        if overlaps.max(initial=0) >= scenes.MIN_OVERLAP:
            answers = np.stack([found.points[overlaps.argmax()], given.points[0]])
            both = np.stack([truth, truth])
            rows.append(nme(answers, both, face_size(both, model.scheme, "pupils")))
        else:
            rows.append([np.nan, np.nan])
    ours, theirs = 100 * np.nanmean(rows, axis=0)
    print_header("pasted faces", "found, %", "NME with no box", "NME from the true box", "ratio")
    share = 100 * np.isfinite(rows)[:, 0].mean()
    print_row(len(rows), f"{share:.1f}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.3f}")


def loose_boxes(model: lmkjax.Model, data: Path, split: str) -> None:
    """Enlarges each box by a quarter, and moves it a tenth of its side in a random direction."""
    rng, changes = np.random.default_rng(0), []
    for face in unseen_faces(model, data, split):
        box, angle = crops.points_box(face.points), rng.uniform(0, 2 * np.pi)
        sides = box[2:] - box[:2]
        centre = box[:2] + sides * (0.5 + 0.1 * np.array([np.cos(angle), np.sin(angle)]))
        loose = np.concatenate([centre - 0.625 * sides, centre + 0.625 * sides])
        tight, other = model.predict(face.image, [box, loose]).points[:, None]
        changes.append(nme(other, tight, face_size(face.points[None], model.scheme, "eye_corners")))
    mean, median = 100 * np.mean(changes), 100 * np.median(changes)
    print(f"\nA loose box moves the points by {mean:.2f}% of the eye corners' distance", end=" ")
    print(f"(median {median:.2f}%).")


def cats(data: Path, split: str, run: Path) -> None:
    """A photo's surest find counts, and one without any has all its points wrong."""
    photos = sorted((data / "cat_photos" / "train").glob("*.jpg"))
    photos = [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]
    test = sorted((data / "cat_photos" / "test").glob("*.jpg"))
    photos, test = (photos, test) if split == "test" else (photos[:-150], photos[-150:])
    labels = [f"{photo}.cat" for photo in photos[:100]]
    seconds = timed("fit", "--labels", *labels, "--unlabelled", *photos[100:], "--out", run)
    print_header("cats", "photos with a find, %", "points within a quarter of the eye distance, %")
    for name, folder in {"teacher": run / "teacher", "delivered": run}.items():
        model, found, near = lmkjax.load(folder), [], []
        for face in read_labels([f"{photo}.cat" for photo in test]):
            points, truth = model.predict(face.image).points[:1, :3], face.points[:3]
            reach = np.linalg.norm(truth[0] - truth[1]) / 4
            found.append(len(points))
            near.append((np.linalg.norm(points - truth, axis=-1) <= reach).sum() / 3)
        print_row(name, f"{100 * np.mean(found):.1f}", f"{100 * np.mean(near):.1f}")
    print(f"fit: {seconds / 60:.1f} minutes on {describe()}")


def main() -> None:
    parts = {"scenes": in_scenes, "pasted": pasted, "boxes": loose_boxes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--cats", type=Path, default=Path("runs/cats"), metavar="RUN")
    options = parser.parse_args()
    split = "validation" if options.validation else "test"
    for part in options.parts or [*parts, "cats"]:
        if part == "cats":
            cats(options.data, split, options.cats)
        else:
            parts[part](lmkjax.load(options.model), options.data, split)


if __name__ == "__main__":
    main()
