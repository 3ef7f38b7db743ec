"""Images in zips, videos and TensorFlow Datasets, and crops in mapped files."""

import os
import shutil
import subprocess
import sys
import zipfile
from fractions import Fraction

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import lmkjax
from lmkjax import LmkjaxError
from lmkjax.data import shelf, store
from lmkjax.data.frames import sampled_frames
from lmkjax.data.images import find_images, read_image
from lmkjax.data.labels import read_labels
from lmkjax.data.video import write_frames
from lmkjax.storage import read_lines


def film(path, images):
    with write_frames(path, Fraction(25)) as add:
        for number, image in enumerate(images):
            add(image, number / 25)
    return path


def test_fit_learns_from_a_zip_and_a_video(drawn, tiny, tmp_path):
    images = find_images(drawn / "unlabelled")
    with zipfile.ZipFile(tmp_path / "a.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for image in images[:6]:
            archive.write(image, f"in\\{image.name}")
        for name in ("__MACOSX/._a.jpg", "in/.b.jpg", "notes.txt", "../up.jpg", "empty.jpg"):
            archive.writestr(name, "")
    video = film(tmp_path / "clip.mp4", map(read_image, images[6:10]))
    arguments = {"unlabelled": [tmp_path / "a.ZIP", video], "out": tmp_path / "run", "config": tiny}
    result = lmkjax.fit(drawn / "labelled", **arguments)
    _, *rows = read_lines(tmp_path / "run" / "sift" / "pseudo_labels.jsonl")
    assert ["error" in row for row in rows] == [True] + [False] * 10
    assert read_image(rows[1]["image"]).tobytes() == read_image(images[0]).tobytes()
    assert all(read_image(face.image) for face in read_labels(result.suggestions))
    assert lmkjax.fit(drawn / "labelled", **arguments) == result


def test_the_frames_taken_from_a_video_are_its_varied_ones(tmp_path):
    greys = [0] * 40 + [80] * 5 + [160] * 5 + [0] * 40
    video = film(tmp_path / "a.mp4", [Image.new("RGB", (64, 48), (x, x, x)) for x in greys])
    frames = sampled_frames(video, tmp_path / "frames", 3)
    assert [round(np.mean(read_image(frame)) / 80) for frame in frames] == [0, 1, 2]


def build(folder, name, points, faces):
    """Prepares a real data set, whose features are named as those of TFDS's own builders."""
    features = {
        key: tfds.features.Tensor(shape=(68, 2), dtype=np.float32) for key in points(faces[0])
    }
    if "landmarks" in features:
        features["landmarks"] = dict.fromkeys(points(faces[0])["landmarks"], np.int64)

    class Drawn(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            image = tfds.features.Image(encoding_format="jpeg")
            described = tfds.features.FeaturesDict({"image": image, **features})
            return tfds.core.DatasetInfo(builder=self, features=described, disable_shuffling=True)

        def _split_generators(self, manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return enumerate({"image": face.image, **points(face)} for face in faces)

    Drawn.name = name
    Drawn(data_dir=folder, file_format="array_record").download_and_prepare()
    return folder / name / "1.0.0"


def five(face):
    names = ["lefteye", "righteye", "nose", "leftmouth", "rightmouth"]
    places = face.points[[36, 45, 30, 48, 54]].astype(int).ravel()
    return {
        "landmarks": dict(zip([f"{n}_{axis}" for n in names for axis in "xy"], places, strict=True))
    }


@pytest.mark.parametrize("key", ["landmarks_2d", "landmarks_68_3d_xy_normalized"])
def test_a_data_set_gives_its_68_points_and_images(drawn, tmp_path, monkeypatch, key):
    faces = read_labels(drawn / "test")[:3]
    build(tmp_path, "sixty", lambda face: {key: np.float32((face.points + 1) / 450)}, faces)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    found = read_labels("tfds:sixty")
    assert [face.image for face in found] == find_images("tfds:sixty:train")
    for ours, theirs in zip(found, faces, strict=True):
        np.testing.assert_allclose(ours.points, theirs.points, atol=1e-3)
        assert read_image(ours.image).tobytes() == read_image(theirs.image).tobytes()
    for name, message in [("sixty:test", "no split 'test'"), ("absent", "tfds build absent")]:
        with pytest.raises(LmkjaxError, match=message):
            find_images(f"tfds:{name}")


def test_celeb_a_is_read_by_the_subjects_sides_and_without_tensorflow(drawn, tmp_path):
    faces = read_labels(drawn / "test")[:3]
    folder = build(tmp_path, "celeb_a", five, faces)
    face = read_labels(folder)[0]
    assert face.scheme.points[:3] == ("right_eye", "left_eye", "nose")
    assert face.points[0].tolist() == faces[0].points[36].astype(int).tolist()
    program = "import lmkjax, sys; assert lmkjax.check('tfds:celeb_a')[0][0].faces == 3; "
    program += "assert 'tensorflow' not in sys.modules"
    where = os.environ | {"TFDS_DATA_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=where, check=True)

    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace("array_record", "tfrecord"))
    with pytest.raises(LmkjaxError, match=r"takes TensorFlow.*tfds convert_format"):
        find_images(folder)


def test_shelved_crops_are_cut_once_and_anew_when_a_source_changes(
    drawn, tiny, tmp_path, monkeypatch
):
    faces = read_labels(shutil.copytree(drawn / "test", tmp_path / "faces"))
    config, place, faults = lmkjax.load_config(tiny).model, tmp_path / "shelf" / "labels", []
    held = shelf.shelved_faces(faces, config, [], place)
    assert not place.parent.exists()
    monkeypatch.setattr(shelf, "MAX_IN_MEMORY", 0)
    shelf.shelved_faces(faces, config, [], place)
    with monkeypatch.context() as patch:
        patch.setattr(store, "_crop", None)
        mapped = shelf.shelved_faces(faces, config, [], place)
    for a, b in zip(held, mapped, strict=True):
        assert (a.face, a.photo.name, a.photo.digest) == (b.face, b.photo.name, b.photo.digest)
        np.testing.assert_equal([a.canvas, a.points], [b.canvas, b.points])
        assert not b.canvas.flags.writeable

    Image.new("RGB", (64, 64)).save(faces[0].image)
    faces[1].image.unlink()
    changed = shelf.shelved_faces(faces, config, faults, place)
    assert (len(changed), changed[0].canvas.max(), len(faults)) == (19, 0, 1)
    assert len(list(place.parent.glob("labels.*"))) == 1
