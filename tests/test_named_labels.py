"""The label formats that say what their points are: `.cat`, COCO and Kaggle's CSV."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lmkjax
from lmkjax import LmkjaxError
from lmkjax.core.schemes import CAT_9, IBUG_68
from lmkjax.data.labels import read_labels, with_points
from lmkjax.data.store import cut_faces

SAMPLES = Path(__file__).parents[2] / "shared" / "data" / "formats.tar.gz"
NAMES = ["left_eye", "right_eye", "nose"]
UPRIGHT = [30, 10, 2, 10, 10, 2, 20, 25, 2]


def write_coco(path, faces, names=NAMES, **changes):
    path.parent.mkdir(exist_ok=True)
    coco = {
        "images": [{"id": i, "file_name": f"{path.stem}{i}.jpg"} for i in range(len(faces))],
        "categories": [{"id": 7, "name": "dog", "keypoints": names}],
        "annotations": [
            {"image_id": i, "category_id": 7, "keypoints": face} for i, face in enumerate(faces)
        ],
    }
    path.write_text(json.dumps(coco | changes))
    return path


def test_a_cat_file_starts_with_the_cats_right_eye(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "a.jpg.cat").write_text("9 " + " ".join(map(str, range(-1, 17))) + " \r\n")
    (face,) = read_labels(tmp_path)
    assert (face.image.name, face.scheme, face.scheme.points[0]) == ("a.jpg", CAT_9, "right_eye")
    np.testing.assert_array_equal(face.points.ravel(), np.arange(-1, 17))
    (tmp_path / "a.jpg.cat").write_text("9 1 2 3")
    with pytest.raises(LmkjaxError, match=r"a\.jpg\.cat: expected `9` and 18 coordinates"):
        read_labels(tmp_path)


def test_coco_masks_unlabelled_points_and_skips_empty_annotations(tmp_path):
    faces = [[30, 10, 1, 0, 0, 0, 20.5, 25, 2], [0] * 9, []]
    (tmp_path / "notes.json").write_text("{}")
    write_coco(tmp_path / "a.json", faces)
    (face,) = read_labels(tmp_path)
    np.testing.assert_array_equal(face.points, [[30, 10], [np.nan] * 2, [20.5, 25]])
    assert (face.image, face.scheme.points) == (tmp_path / "a0.jpg", tuple(NAMES))


@pytest.mark.parametrize("folder", ["val2017", "images/val2017", "images", "."])
def test_coco_finds_images_beside_its_annotations_folder(tmp_path, folder):
    image = tmp_path / folder / "sub" / "é 猫.jpg"
    image.parent.mkdir(parents=True)
    image.touch()
    images = [{"id": 0, "file_name": "sub\\é 猫.jpg"}]
    path = write_coco(tmp_path / "annotations" / "keypoints_val2017.json", [UPRIGHT], images=images)
    assert read_labels(path)[0].image == image


def test_left_is_the_subjects_whatever_the_file_meant(tmp_path):
    theirs = write_coco(tmp_path / "a.json", [UPRIGHT])
    images = write_coco(tmp_path / "b.json", [[10, 10, 2, 30, 10, 2, 20, 25, 2]] * 2)
    alone = read_labels(images)[0]
    assert (alone.scheme.points[0], alone.points[0].tolist()) == ("right_eye", [10, 10])
    for face in read_labels([theirs, images]):
        assert face.scheme.points == tuple(NAMES)
        assert face.points.tolist() == [[30, 10], [10, 10], [20, 25]]


@pytest.mark.parametrize(
    "face", [[10, 30, 2, 30, 30, 2, 20, 15, 2], [30, 10, 2, 10, 10, 2, 20, 5, 2]]
)
def test_faces_that_are_upside_down_or_look_up_keep_their_sides(tmp_path, face):
    assert (
        read_labels(write_coco(tmp_path / "a.json", [face] * 4))[0].scheme.points[0] == "left_eye"
    )


@pytest.mark.parametrize(
    ("faces", "changes", "message"),
    [
        ([UPRIGHT[:6]], {}, r"annotations\[0\]: 6 numbers, but each of its 3 points"),
        ([["a"] * 9], {}, r"not COCO keypoints: annotations\.0\.keypoints"),
        ([[1e300, 1, 2] * 3], {}, "is not a coordinate"),
        ([UPRIGHT], {"images": []}, "no image has the id 0"),
        ([UPRIGHT], {"images": [{"id": 0, "file_name": "a"}] * 2}, "the same id"),
        ([UPRIGHT], {"names": ["a", "b", "a"]}, "'a' is named twice"),
        ([[]], {}, "no annotation in it has keypoints"),
    ],
)
def test_a_bad_coco_file_is_named(tmp_path, faces, changes, message):
    with pytest.raises(LmkjaxError, match=rf"a\.json.*{message}"):
        read_labels(write_coco(tmp_path / "a.json", faces, **changes))


@pytest.mark.parametrize(("name", "x", "pairs"), [("chin", 21, 1), ("ear1", 38, 0)])
def test_a_point_on_one_side_without_a_partner_stops_mirroring(tmp_path, name, x, pairs):
    path = write_coco(tmp_path / "a.json", [[*UPRIGHT, x, 30, 2]] * 3, [*NAMES, name])
    assert len(read_labels(path)[0].scheme.mirror_pairs) == pairs


def test_other_points_are_not_mixed(tmp_path):
    paths = [write_coco(tmp_path / f"{n}.json", [UPRIGHT], ["a", "b", n]) for n in "cd"]
    with pytest.raises(LmkjaxError, match=r"(?s)mix schemes.*a, b, c.*a, b, d"):
        read_labels(paths)


def test_predictions_read_back_as_labels(model, drawn, tmp_path):
    lmkjax.predict(drawn / "test", model=model, out=tmp_path / "points.json")
    face = read_labels([tmp_path / "points.json", drawn / "labelled"])[0]
    assert face.scheme == IBUG_68
    np.testing.assert_allclose(face.points, model.predict(face.image).points[0], atol=0.01)


def test_kaggles_table_holds_its_images(tmp_path):
    pixels = np.arange(48 * 48).reshape(48, 48) % 251
    image = " ".join(map(str, pixels.ravel()))
    header = "left_eye_center_x,left_eye_center_y,Right_Eye_Center_X,right_eye_center_y,Image"
    text = f"\ufeff{header}\r\n30.5,10,,,{image}\r\n\r\n30,10,9,11,{image}\r\n"
    (tmp_path / "training.csv").write_text(text, newline="")
    faces = read_labels(tmp_path)
    np.testing.assert_array_equal(faces[0].points, [[30.5, 10], [np.nan] * 2])
    assert faces[1].scheme.mirror_order.tolist() == [1, 0]
    config = lmkjax.load_config(overrides={"twostep.network.input_size": 48, "crop.boxes": "whole"})
    crops = list(cut_faces(faces, config.twostep_model, faults=[]))
    np.testing.assert_array_equal(crops[1].canvas[12:-12, 12:-12, 0], pixels)
    np.testing.assert_allclose(crops[1].points - 12, [[30, 10], [9, 11]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a_x,a_y\n1,2", "no `Image` column"),
        ("a_x,Image\n1,1 2 3 4", "no column 'a_y'"),
        ("a_x;a_y;Image\n1;2;1 2 3 4", "separated by commas"),
        ("a_x,a_y,Image\n1,2,1 2 3", "line 2: the 3 values of `Image` make no square"),
        ("a_x,a_y,Image\n1,2,1 2 3 400", "line 2: `Image` must list grey values"),
        ("a_x,a_y,Image\n1,2,a.jpg", "line 2: `Image` must list grey values"),
        ("a_x,a_y,Image\n1,x,1 2 3 4", "line 2: 'x' is not a coordinate"),
    ],
)
def test_a_bad_table_is_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(LmkjaxError, match=rf"a\.csv.*{message}"):
        read_labels(tmp_path / "a.csv")


@pytest.mark.skipif(not SAMPLES.exists(), reason=f"the real samples are not at {SAMPLES}")
def test_real_samples(tmp_path):
    with tarfile.open(SAMPLES) as archive:
        archive.extractall(tmp_path, filter="data")
    formats = tmp_path / "formats"
    schemes = {
        "cat": "cat9 (9 points)",
        "coco/300w": "ibug68 (68 points)",
        "coco/wflw": "wflw98 (98 points)",
        "coco/ap10k": "named (17 points)",
        "coco/cofw": "numbered (29 points)",
    }
    for folder, scheme in schemes.items():
        faces = read_labels(formats / folder)
        assert str(faces[0].scheme) == scheme
        for face in faces:
            with Image.open(face.image) as image:
                assert (np.nanmedian(face.points, axis=0) < image.size).all()
    for folder in ("cat", "coco/300w", "coco/wflw"):
        for face in with_points(read_labels(formats / folder), NAMES):
            assert face.points[0, 0] > face.points[1, 0]
    with pytest.raises(LmkjaxError, match="has points but no images"):
        read_labels(formats / "kaggle")
