"""The paper's Tables I and IV, and the sifts on a pool that is a quarter spoilt.

    python benchmarks/sifts.py DATA runs/few/none runs/sifts [TABLE...]

The second argument is a run of `few_labels.py`, whose teacher all the students share. DATA holds
`300w/`, `300w_lists/` and `scenes/`. Students that have finished are not trained again.
"""

import argparse
import json
import shutil
from pathlib import Path

import faces_300w
import numpy as np
from machine import describe, print_header, print_row

import lmkjax
from lmkjax.cli.process import keep_freed_memory
from lmkjax.data.images import read_image

STUDENT = {"student.rounds": 1, "student.steps": 1200, "suggestions": 0}
EVERYTHING = {"sift.keep": 1, "sift.min_peak": 0, "sift.max_distance": None}
PAPERS_SHARE = lmkjax.load_config("paper").sift.keep


def by_rank(keep: float, by: str = "both") -> dict[str, object]:
    return EVERYTHING | {"sift.keep": keep, "sift.by": by}


CLEAN = {
    "everything": EVERYTHING,
    "both sifts": by_rank(PAPERS_SHARE),
    "a quarter": by_rank(0.25),
    "confidence alone": by_rank(PAPERS_SHARE, "confidence"),
    "distance alone": by_rank(PAPERS_SHARE, "distance"),
}
SPOILT = {"default sifts": {}, "everything": EVERYTHING}


def face_free(data: Path) -> list[Path]:
    """Returns the scenes that show no face, those of the training split first."""
    images = []
    for split in ("train", "test"):
        folder = data / "scenes" / split
        coco = json.loads(folder.with_suffix(".json").read_text())
        with_faces = {annotation["image_id"] for annotation in coco["annotations"]}
        empty = [image for image in coco["images"] if image["id"] not in with_faces]
        images += [folder / Path(image["file_name"]).name for image in empty]
    return images


def badly_cropped(path: Path, folder: Path, rng: np.random.Generator) -> Path:
    """Writes a part of a face's image, whose edge cuts a third to two thirds of the face off."""
    image, near, far = read_image(path), rng.uniform(0.4, 0.6), rng.uniform(0.4, 0.6)
    parts = [(near, 0.2, 1, 0.8), (0, 0.2, far, 0.8), (0.2, near, 0.8, 1), (0.2, 0, 0.8, far)]
    written = folder / f"{path.parent.name}-{path.name}"
    image.crop((rng.choice(parts) * np.tile(image.size, 2)).tolist()).save(written)
    return written


def spoilt_pool(data: Path, folder: Path) -> dict[str, list[Path]]:
    """Returns the unlabelled images by kind, with a quarter of them replaced or cut."""
    rng, (_, pool) = np.random.default_rng(0), faces_300w.few_labels(data)
    pool, scenes = [pool[index] for index in rng.permutation(len(pool))], face_free(data)
    quarter = len(pool) // 4
    folder.mkdir(parents=True, exist_ok=True)
    cut = [badly_cropped(path, folder, rng) for path in pool[len(scenes) : quarter]]
    return {"good": pool[quarter:], "face-free": scenes, "badly cropped": cut}


def sift_spoilt(data: Path, run: Path, out: Path) -> None:
    """Sifts the spoilt pool into a new run of the same teacher, and prints what is kept."""
    kinds = spoilt_pool(data, out.parent / "badly-cropped")
    shutil.copytree(run / "teacher", out / "teacher", dirs_exist_ok=True)
    sifted = lmkjax.sift([path for paths in kinds.values() for path in paths], out=out)
    kept = {Path(row["image"]) for row in sifted.rows() if row["verdict"] == "kept"}
    print_header("images", "count", "kept, %")
    for kind, paths in kinds.items():
        print_row(kind, len(paths), f"{100 * np.mean([p.absolute() in kept for p in paths]):.1f}")


def students(data: Path, run: Path, out: Path, variants: dict[str, dict[str, object]]) -> None:
    """Trains a student for each way to sift, and prints their scores."""
    print_header("kept", *faces_300w.COLUMNS)
    print_row("(the teacher)", *faces_300w.figures(run / "teacher", data))
    for name, sift in variants.items():
        folder = out / name.replace(" ", "-")
        lmkjax.train_student(from_run=run, out=folder, overrides=STUDENT | sift)
        print_row(name, *faces_300w.figures(folder / "student", data))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("tables", nargs="*", help="any of clean, verdicts, spoilt (default: all)")
    options = parser.parse_args()
    data, out, tables = options.data, options.out, options.tables or ["clean", "spoilt"]
    keep_freed_memory()

    print(describe())
    if "clean" in tables:
        students(data, options.run, out / "clean", CLEAN)
    if "verdicts" in tables or "spoilt" in tables:
        sift_spoilt(data, options.run, out / "spoilt-pool")
    if "spoilt" in tables:
        students(data, out / "spoilt-pool", out / "spoilt", SPOILT)


if __name__ == "__main__":
    main()
