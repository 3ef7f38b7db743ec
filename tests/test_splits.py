"""Which faces are held out, which are kept by the sift, and which make up a batch."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lmkjax import load_config
from lmkjax.data.batches import batch_source
from lmkjax.data.photos import Photo, shared
from lmkjax.data.pseudo_labels import judge
from lmkjax.data.records import Face
from lmkjax.data.splits import hold_out
from lmkjax.data.store import Crop
from lmkjax.pipelines.framing import choose_rule

VALIDATION = load_config(overrides={"validation.share": 0.3}).validation


def picture(seed):
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(blocks).resize((64, 64))


def crop(name, seed):
    photo = Photo.of(Path(name), picture(seed))
    return Crop(
        Face(Path(name), np.zeros((1, 2)), name), photo, np.array(seed), np.zeros((1, 2)), 1
    )


@given(st.integers(0, 1000))
def test_no_photo_and_no_twin_is_on_both_sides(seed):
    store = [
        crop(f"{photo}_{face}.jpg", 2 * photo + face) for photo in range(30) for face in (0, 1)
    ]
    store += [crop(f"copy{index}.jpg", 2 * index) for index in range(5)]
    training, held = hold_out(store, VALIDATION, seed)
    assert sorted(training + held, key=store.index) == store
    assert 5 <= len(held) <= 20
    for key in (lambda c: c.face.origin.split("_")[0], lambda c: int(c.canvas)):
        assert not set(map(key, training)) & set(map(key, held))


def test_numbered_frames_are_separate_photos_and_seen_ones_stay_in_training():
    store = [crop(f"image_{index}.jpg", index) for index in range(40)]
    seen = frozenset(c.photo.digest for c in store[:25])
    _, held = hold_out(store, VALIDATION, 0, seen)
    assert len(held) == 12
    assert set(held) <= set(store[25:])


def test_too_few_faces_are_not_held_out():
    store = [crop(f"{index}.jpg", index) for index in range(10)]
    assert hold_out(store, VALIDATION, 0) == (store, [])


def test_a_resized_and_recompressed_copy_is_the_same_photo(tmp_path):
    picture(1).resize((200, 200)).save(tmp_path / "copy.jpg", quality=70)
    with Image.open(tmp_path / "copy.jpg") as copy:
        photos = [Photo.of(Path("copy.jpg"), copy), crop("other.jpg", 2).photo]
    assert shared(photos, [crop("a.jpg", 1).photo]).tolist() == [True, False]


@pytest.mark.parametrize(("sides", "rule"), [((30, 34, 36), "whole"), ((8, 20, 50), "points")])
def test_the_crop_rule_follows_the_framing(tmp_path, sides, rule):
    faces = [Face(tmp_path / f"{s}.png", np.array([[5.0, 5], [5 + s, 9]]), "") for s in sides]
    for face in faces:
        picture(0).save(face.image)
    assert choose_rule(faces)[0] == rule


@given(st.integers(1, 20), st.integers(1, 9))
def test_every_face_is_drawn_once_an_epoch_whatever_the_order_of_calls(faces, size):
    pools = [([crop("a.jpg", index) for index in range(faces)], size), ([crop("b.jpg", 99)], 1)]
    forwards, backwards = (batch_source(pools, (7, 0)) for _ in range(2))
    batches = [forwards(step).canvases.tolist() for step in range(faces)]
    assert batches == [backwards(step).canvases.tolist() for step in reversed(range(faces))][::-1]
    assert all(batch[-1] == 99 for batch in batches)
    epochs = np.reshape([batch[:-1] for batch in batches], (size, faces))
    assert (np.sort(epochs) == np.arange(faces)).all()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"keep": 0.4}, ["kept", "low rank", "kept", "low rank"]),
        ({"keep": 0.4, "by": "confidence"}, ["kept", "kept", "low rank", "low rank"]),
        ({"keep": 0.4, "by": "distance"}, ["low rank", "low rank", "kept", "kept"]),
        ({"keep": 1, "min_confidence": -2.5}, ["kept", "kept", "low confidence", "low confidence"]),
        ({"keep": 1, "max_distance": 0.35}, ["kept", "large distance", "kept", "kept"]),
        (
            {"keep": 1, "max_distance": 0.01, "min_keep": 0.4},
            ["kept", "large distance", "kept", "large distance"],
        ),
        ({"keep": 0}, ["low rank"] * 4),
    ],
)
def test_verdicts(settings, expected):
    peak = np.array([0.8, 0.8, 0.8, 0.8, 0.01, np.nan])
    confidence = np.array([-1, -2, -3, -4, -9, np.nan])
    distance = np.array([0.3, 0.4, 0.1, 0.2, 9, np.nan])
    verdicts = judge(peak, confidence, distance, load_config().sift.model_copy(update=settings))
    assert verdicts.tolist() == [*expected, "no face", "unreadable"]
