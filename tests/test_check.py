"""`check`, the same checks in `fit`, and what the labels say of the network's input."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lmkjax
from lmkjax import LmkjaxError
from lmkjax.cli import main
from lmkjax.data.formats.pts import read_points, write_points
from lmkjax.data.labels import read_labels
from lmkjax.data.records import Face
from lmkjax.pipelines.framing import framed
from lmkjax.pipelines.labelled import LabelFiles, prepare


@pytest.fixture
def spoilt(drawn, tmp_path):
    folder = shutil.copytree(drawn / "test", tmp_path / "labels")
    points = read_points(folder / "face0003.pts")
    points[[8, 19]] = points[[19, 8]]
    points[0] = np.nan
    write_points(folder / "face0003.pts", points)
    for suffix in ("jpg", "pts"):
        shutil.copy(folder / f"face0005.{suffix}", folder / f"twin.{suffix}")
    return folder


def test_check_names_what_is_wrong_and_draws_the_rest(spoilt, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["check", "labels"]) == 0
    (spoilt / "face0001.jpg").write_bytes(b"")
    [found], sheet = lmkjax.check(spoilt)
    assert (found.faces, found.scheme.name, found.missing) == (20, "ibug68", {"jaw_0": 1})
    for lines, name in [
        (found.faults, "0001.jpg"),
        (found.odd, "0003"),
        (found.duplicates, "twin"),
    ]:
        assert [name in line for line in lines] == [True]
    assert Image.open(sheet).width > 1000
    assert main(["check", "labels"]) == 1
    assert "29 mirror pairs" in capsys.readouterr().out
    with pytest.raises(LmkjaxError, match="would be overwritten"):
        lmkjax.check(spoilt, out=spoilt / "face0002.jpg")


def test_check_takes_unlabelled_images(spoilt, tmp_path):
    for labels in spoilt.glob("*.pts"):
        labels.unlink()
    [found], _ = lmkjax.check(spoilt, out=tmp_path / "sheet.png")
    assert (found.images, found.faces, len(found.duplicates), found.faults) == (21, 0, 1, [])


def test_fit_runs_the_same_checks(spoilt, tiny, tmp_path, caplog):
    prepare(LabelFiles.read(spoilt, None, None), lmkjax.load_config(tiny), None, tmp_path)
    assert "twin.pts repeats" in caplog.text
    assert "face0003.pts: most of all at" in caplog.text


def test_pairs_that_contradict_the_shape_are_refused(drawn, tiny, tmp_path):
    faces = read_labels(drawn / "test")
    names = ["right_eye", "left_eye", "right_ear", "left_ear", "right_lip", "left_lip"]
    rows = [np.column_stack([f.points[[36, 45, 0, 16, 48, 27]], [2] * 6]).ravel() for f in faces]
    coco = {
        "images": [{"id": i, "file_name": str(face.image)} for i, face in enumerate(faces)],
        "annotations": [
            {"image_id": i, "category_id": 1, "keypoints": x.tolist()} for i, x in enumerate(rows)
        ],
        "categories": [{"id": 1, "keypoints": names}],
    }
    (tmp_path / "a.json").write_text(json.dumps(coco))
    with pytest.raises(LmkjaxError, match=r"pairs right_lip/left_lip.* contradict"):
        lmkjax.fit(tmp_path / "a.json", out=tmp_path / "run", config=tiny)
    [found], _ = lmkjax.check(tmp_path / "a.json", out=tmp_path / "sheet.jpg")
    assert "right_lip/left_lip" in found.faults[0]


def frames(size, subject):
    points, pixels = np.array([[0, 0], [subject, 9.0]]), np.zeros(size[::-1], np.uint8)
    return [Face(Path(f"{n}.png"), points + 4 * n, "", pixels=pixels) for n in range(5)]


@pytest.mark.parametrize(
    ("size", "subject", "changes", "expected"),
    [
        ((400, 400), 300, {}, 128),
        ((1280, 720), 900, {}, 192),
        ((600, 600), 100, {}, 256),
        ((600, 600), 30, {}, 320),
        ((160, 160), 20, {}, 160),
        ((600, 600), 30, {"network.input_size": 128}, 128),
    ],
)
def test_the_input_grows_for_long_frames_and_small_subjects(size, subject, changes, expected):
    config = framed(lmkjax.load_config(overrides=changes), frames(size, subject), may_grow=True)
    assert (config.crop.boxes, config.network.input_size) == ("whole", expected)
