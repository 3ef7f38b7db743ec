"""The files of labelling tools, in all the ways that people save them."""

import base64
import json
import re
import shutil
import tarfile
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lmkjax
from lmkjax import LmkjaxError
from lmkjax.data.box_files import read_boxes
from lmkjax.data.labels import read_labels

SAMPLES = Path(__file__).parents[2] / "shared" / "data" / "formats.tar.gz"
NAN = float("nan")
POINTS = [[10.5, 20.25], [NAN, NAN], [30.0, 5.0]]
NAME = "é 猫.v2.png"

DEEPLABCUT = f"""scorer,me,me,me,me,me,me
bodyparts,paw,paw,tail,tail,snout,snout
coords,x,y,x,y,x,y
images\\{NAME},10.5,20.25,,,30,5
"""
CVAT = f"""<?xml version="1.0" encoding="utf-8"?>
<annotations>
<image name="{NAME}" width="40" height="50">
<skeleton label="mouse">
<points label="paw" occluded="1" points="11,20.75"/>
<points label="tail" outside="1" points="1,1"/>
<points label="snout" points="30.5,5.5"/>
</skeleton>
</image>
<image name="b.png"><points label="tail" points="1,2"/><points label="paw" points="3,4"/></image>
<meta><labels><label><name>paw</name></label><label><name>tail</name></label></labels></meta>
</annotations>
"""
DLIB = f"""<?xml version='1.0' encoding='ISO-8859-1'?>
<dataset><images>
<image file='images/{NAME}'>
<box top='1' left='2' width='30' height='40'>
<part name='02' x='30' y='5'/><part name='00' x='10.5' y='20.25'/>
</box>
<box top='1' left='1' width='9' height='9'>
<part name='01' x='3' y='5'/></box>
<box top='1' left='1' width='9' height='9' ignore='1'><part name='01' x='4' y='4'/></box>
</image>
</images></dataset>
"""
YOLO = "0 0.5 0.5 0.5 0.5 0.275 0.415 1 0.3 0.3 0 0.7625 0.11 2\n"


def labelme(shapes, **fields):
    listed = [
        {"label": label, "points": [point], "shape_type": "point", "group_id": group}
        for label, point, group in shapes
    ]
    content = {"shapes": listed, "imagePath": f"C:\\old\\images\\{NAME}", **fields}
    return json.dumps(content, indent=1, ensure_ascii=False)


FORMATS = {
    "deeplabcut": {"CollectedData_me.csv": DEEPLABCUT},
    "cvat": {"annotations.xml": CVAT},
    "dlib": {"faces.xml": DLIB},
    "yolo": {"data.yaml": "kpt_shape: [3, 3]\nnc: 1\n", "labels/é 猫.v2.txt": YOLO},
    "labelme": {
        "a.json": labelme([("1", [11, 20.75], 1), ("2", [1, 1], 2), ("10", [30.5, 5.5], 1)])
    },
}
SAME = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
}
SAME_OR_REFUSED = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252", "replace"),
    "semicolons": lambda text: text.replace(",", ";").encode(),
    "decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")).encode(),
    "tabs": lambda text: text.replace(",", "\t").replace(" 0", "\t0").encode(),
    "capitals": lambda text: (
        text.upper().replace(NAME.upper(), NAME).replace("IMAGES\\", "images\\").encode()
    ),
    "a title": lambda text: f"My labels\n{text}".encode(),
    "cut short": lambda text: text[:-12].encode(),
}


def project(folder, files, save=str.encode):
    (folder / "images").mkdir(parents=True)
    Image.new("RGB", (40, 50)).save(folder / "images" / NAME)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(save(text))
    return folder


def assert_reads(path):
    face = read_labels(path)[0]
    np.testing.assert_allclose(face.points, POINTS)
    return face


@pytest.mark.parametrize("way", SAME)
@pytest.mark.parametrize("kind", FORMATS)
def test_a_project_reads_by_its_folder_or_its_file(tmp_path, kind, way):
    project(tmp_path, FORMATS[kind], SAME[way])
    for path in (tmp_path, tmp_path / next(iter(FORMATS[kind]))):
        assert assert_reads(path).image.samefile(tmp_path / "images" / NAME)


@pytest.mark.parametrize("way", SAME_OR_REFUSED)
@pytest.mark.parametrize("kind", FORMATS)
def test_no_way_of_saving_is_misread(tmp_path, kind, way):
    project(tmp_path, FORMATS[kind], SAME_OR_REFUSED[way])
    try:
        assert_reads(tmp_path)
    except LmkjaxError as error:
        assert str(tmp_path) in str(error)  # noqa: PT017
        assert "no labels in it" not in str(error)  # noqa: PT017


def test_accents_are_found_in_either_form(tmp_path):
    project(tmp_path, {"a.csv": unicodedata.normalize("NFD", DEEPLABCUT)})
    assert assert_reads(tmp_path).image.is_file()


def test_a_deeplabcut_project_gives_all_its_videos_and_animals_once(tmp_path, caplog):
    table = """scorer,,,me,me,me,me,me,me
individuals,,,a,a,b,b,single,single
bodyparts,,,paw,paw,paw,paw,corner,corner
coords,,,x,y,x,y,x,y
labeled-data,{},img.png,{},2,{},1,1
"""
    files = {
        "config.yaml": "Task: mice",
        "labeled-data/one/CollectedData_me.csv": table.format("one", 1, "3,4"),
        "labeled-data/two/CollectedData_me.csv": table.format("renamed", 5, ","),
        "labeled-data/two/machinelabels.csv": table.format("two", 6, ","),
        "training-datasets/iteration-0/set/CollectedData_me.csv": table.format("one", 7, ","),
    }
    project(tmp_path, files)
    for video in ("one", "two"):
        shutil.copy(tmp_path / "images" / NAME, tmp_path / "labeled-data" / video / "img.png")
    for path in (tmp_path, tmp_path / "config.yaml"):
        found = [(face.image.parent.name, *face.points[0]) for face in read_labels(path)]
        assert found == [("one", 1, 2), ("one", 3, 4), ("two", 5, 2)]
    assert "belong to no animal: corner" in caplog.text


def test_cvat_tracks_and_shapes_of_many_points(tmp_path):
    text = """<annotations><track id="0" label="face">
    <points frame="3" outside="0" points="1.5,2.5;3.5,4.5"/>
    <points frame="4" outside="1" points="1,2;3,4"/></track></annotations>"""
    project(tmp_path, {"annotations.xml": text, "images/frame_000003.PNG": ""})
    [face] = read_labels(tmp_path)
    assert (face.image.name, face.points.tolist()) == ("frame_000003.PNG", [[1, 2], [3, 4]])


def test_labelme_files_are_one_set_and_may_hold_their_images(tmp_path, caplog):
    project(tmp_path, {})
    data = base64.b64encode((tmp_path / "images" / NAME).read_bytes()).decode()
    files = {
        "a.json": labelme([("nose", [1, 1], None), ("chin", [2, 2], None)]),
        "b.json": labelme([("Chin", [3.5, 3.5], None)], imagePath="gone.png", imageData=data),
        "c.json": labelme([("nose", [1, 1], None), ("nose", [2, 2], None)]),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    _, second = read_labels([tmp_path / name for name in files])
    np.testing.assert_equal(second.points, [[NAN, NAN], [3, 3]])
    assert second.pixels.shape == (50, 40, 3)
    assert "c.json: 'nose' is marked twice" in caplog.text
    with pytest.raises(LmkjaxError, match="marked twice in one group; give each"):
        read_labels(tmp_path / "c.json")


def test_yolo_shares_are_of_the_upright_image(tmp_path):
    project(tmp_path, FORMATS["yolo"])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (50, 40)).save(tmp_path / "images" / NAME, exif=exif)
    for part in ("", "images", "labels", "labels/é 猫.v2.txt"):
        assert_reads(tmp_path / part)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("[0, 1, 2]", ()),
        ("[2, 1, 0]", (("point_0", "point_2"),)),
        ("[1, 2, 0]", "pairs 0 with 1, but 1 with 2"),
        ("[1, 0]", "must have 3 numbers"),
    ],
)
def test_yolo_mirror_pairs(tmp_path, order, expected):
    project(tmp_path, FORMATS["yolo"] | {"data.yaml": f"kpt_shape: [3, 3]\nflip_idx: {order}"})
    if isinstance(expected, str):
        with pytest.raises(LmkjaxError, match=expected):
            read_labels(tmp_path)
    else:
        assert read_labels(tmp_path)[0].scheme.mirror_pairs == expected


def test_dlib_boxes_serve_predict_and_are_no_labels(tmp_path):
    project(tmp_path, {"boxes.xml": re.sub("<part.*?/>", "", DLIB)})
    image = tmp_path / "images" / NAME
    assert read_boxes(tmp_path / "boxes.xml", [image])[image][0].tolist() == [1.5, 0.5, 31.5, 40.5]
    with pytest.raises(LmkjaxError, match="has no points; for a file of boxes"):
        read_labels(tmp_path)


@pytest.mark.skipif(not SAMPLES.exists(), reason=f"needs the real samples in {SAMPLES}")
def test_real_samples(tmp_path):
    with tarfile.open(SAMPLES) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = {
        "cvat": (5, 8),
        "deeplabcut": (90, 17),
        "yolo_pose": (16, 7),
        "dlib/training_with_face_landmarks.xml": (18, 68),
        "dlib/training.xml": "has no points",
        "labelme": "'mouth' is marked twice",
    }
    paths = [tmp_path / "formats" / name for name in expected]
    for found, wanted in zip(
        lmkjax.check(paths, out=tmp_path / "a.jpg")[0], expected.values(), strict=True
    ):
        if isinstance(wanted, str):
            assert wanted in found.faults[0]
        else:
            assert (found.faces, len(found.scheme), found.faults) == (*wanted, [])
