import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import lmkjax
from lmkjax import LmkjaxError
from lmkjax.data.box_files import read_boxes
from lmkjax.data.crops import points_box
from lmkjax.data.labels import read_labels
from lmkjax.inference import locate


@pytest.fixture(scope="module")
def faces(drawn):
    return read_labels(drawn / "test")


def error(points, truth):
    return np.linalg.norm(points - truth, axis=-1).mean()


def test_a_path_an_image_and_an_array_give_the_same_face(model, faces):
    found = model.predict(faces[0].image)
    assert [a.shape for a in (found.points, found.confidence, found.boxes)] == [
        (1, 68, 2),
        (1, 68),
        (1, 4),
    ]
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
    with Image.open(faces[0].image) as image:
        for source in (image, np.asarray(image), str(faces[0].image)):
            np.testing.assert_array_equal(model.predict(source).points, found.points)


def test_each_box_yields_its_face_in_order_at_any_scale(model, faces):
    sheet, truth = Image.new("RGB", (256 * 11, 256)), []
    for index, face in enumerate(faces[:11]):
        with Image.open(face.image) as image:
            sheet.paste(image.resize((256, 256)), (256 * index, 0))
        truth.append(4 * face.points + 1.5 + [256 * index, 0])
    truth = np.array(truth[::-1])
    found = model.predict(sheet, boxes=points_box(truth))
    np.testing.assert_array_equal(found.boxes, points_box(truth))
    assert error(found.points, truth) < 4 * 1.5
    assert model.predict(sheet, boxes=[]).points.shape == (0, 68, 2)


def test_a_loose_box_or_none_is_cropped_again(model, faces, monkeypatch):
    def typical_error(box_of):
        return np.median([error(model.predict(f.image, box_of(f)).points, f.points) for f in faces])

    def loose(face):
        return points_box(face.points) + np.array([-2, -8, 9, 3])

    tight, again = typical_error(lambda face: points_box(face.points)), typical_error(loose)
    assert again < 1.25 * tight
    assert typical_error(lambda face: "whole") < 1.25 * tight
    monkeypatch.setattr(locate, "MAX_RECROPS", 0)
    assert typical_error(loose) > 1.5 * again


def test_a_face_in_a_corner_is_found_without_a_box(model, faces):
    errors = []
    for face in faces:
        sheet = Image.new("RGB", (100, 100))
        with Image.open(face.image) as image:
            sheet.paste(image, (36, 36))
        errors.append(error(model.predict(sheet).points, face.points + 36))
    assert np.median(errors) < 2


def test_a_stray_point_is_moved_to_the_mean_shape_and_the_rest_stay(faces):
    shape = faces[0].points
    found = shape @ np.array([[0, 2], [-2, 0]]) + 100
    strayed = found.copy()
    strayed[20] += 80
    mended = locate.without_strays(strayed[None], np.ones((1, 68)), shape, np.array([0.5]))[0]
    np.testing.assert_allclose(mended[20], found[20], atol=0.5)
    np.testing.assert_array_equal(np.delete(mended, 20, 0), np.delete(found, 20, 0))


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([[0, 0, 9, 9], [70, 0, 90, 20]], "face0000.jpg, face 1: .* outside the 64x64 image"),
        ([[5, 5, 5, 20]], "face 0: .* no area"),
        ([[0, 0, np.nan, 20]], "face 0: .* no area"),
        ([[1, 2, 3]], r"shape \[N, 4\]"),
        ("find", "finds no faces"),
    ],
)
def test_a_bad_box_is_named(model, faces, boxes, message):
    with pytest.raises(LmkjaxError, match=message):
        model.predict(faces[0].image, boxes=boxes)


def test_coco_and_csv_hold_what_the_model_predicts(model, faces, drawn, tmp_path):
    folder = drawn / "test"
    for name in ("out.json", "out.csv"):
        lmkjax.predict(folder, model=model, boxes=folder, out=tmp_path / name, overlays=tmp_path)
    expected = model.predict(faces[3].image, points_box(faces[3].points))
    triples = np.column_stack([expected.points[0], expected.confidence[0]])

    coco = json.loads((tmp_path / "out.json").read_text())
    face = coco["annotations"][3]
    assert coco["images"][face["image_id"] - 1]["file_name"] == str(faces[3].image)
    np.testing.assert_allclose(
        np.reshape(face["keypoints"], (68, 3))[:, :2], triples[:, :2], atol=0.01
    )
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert (len(rows), header[5]) == (20, "jaw_0_x")
    np.testing.assert_allclose(np.float64(rows[3][5:]).reshape(68, 3), triples, atol=0.01)
    for name in ("out.json", "out.csv"):
        boxes = read_boxes(tmp_path / name, [faces[3].image])
        np.testing.assert_allclose(boxes[faces[3].image], expected.boxes, atol=0.002)
    assert len(list(tmp_path.glob("*.overlay.jpg"))) == 20


def test_a_name_stays_text_in_csv(model, faces, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lmkjax.predict(shutil.copy(faces[0].image, "=1+1.jpg"), model=model, out="out.csv")
    assert Path("out.csv").read_text().splitlines()[1].startswith("./=1+1.jpg,")


def test_a_file_of_boxes_as_a_spreadsheet_saves_it(tmp_path):
    images, path = [Path("photos/a/1.jpg"), Path("photos/b/1.jpg")], tmp_path / "boxes.csv"
    path.write_bytes(b"\xef\xbb\xbfX0,Y0,X1,Y1,Image\r\n,,,,\r\n1,2,3,4.5,b\\1.jpg\r\n")
    assert [b.tolist() for b in read_boxes(path, images).values()] == [[], [[1, 2, 3, 4.5]]]
    for text, message in [
        ("image;x0;y0;x1;y1", "separated by commas"),
        ("image,x0,y0,x1,y1\n1.jpg,1,2,3,4", "give more of its path"),
        ("image,x0,y0,x1,y1\na/1.jpg,1,5,2,3,4", "line 2: 6 cells"),
        ("image,x0,y0,x1,y1\nc.jpg,1,2,3,4", "no box for any"),
    ]:
        path.write_text(text)
        with pytest.raises(LmkjaxError, match=message):
            read_boxes(path, images)


def test_a_model_file_keeps_everything(model, tmp_path):
    lmkjax.save(model, tmp_path / "copy.safetensors")
    copy = lmkjax.load(tmp_path / "copy.safetensors")
    for name in ("digest", "scheme", "config", "terms", "training", "seen"):
        assert getattr(copy, name) == getattr(model, name)


def test_what_is_not_a_whole_model_is_refused(fitted, tmp_path):
    with safetensors.safe_open(fitted.model, "numpy") as file:
        header = json.loads(file.metadata()["lmkjax"])

    def with_header(header):
        return safetensors.numpy.save({"x": np.zeros(1)}, {"lmkjax": json.dumps(header)})

    for content, message in [
        (fitted.model.read_bytes()[:-10], "damaged"),
        (safetensors.numpy.save({"x": np.zeros(1)}), "not an lmkjax model"),
        (with_header(header | {"format_version": 99}), "version 99.*upgrade"),
        (with_header(header), "do not fit"),
    ]:
        (tmp_path / "bad.safetensors").write_bytes(content)
        with pytest.raises(LmkjaxError, match=rf"bad\.safetensors: .*{message}"):
            lmkjax.load(tmp_path / "bad.safetensors")
