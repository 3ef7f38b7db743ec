"""A round trip through any format keeps every point and every gap."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lmkjax
from lmkjax import LmkjaxError
from lmkjax.cli import main
from lmkjax.data.images import read_image
from lmkjax.data.labels import read_labels

NAMES = ["tail", "=1+1", "<b>", "never", 'é, "猫"']
IMAGES = ["a/x.png", "b/x.png", "=x_2.png"]
OUTS = ["new/out.json", "new/out.xml", "out.csv", "new/pts"]


def write_labels(folder, seed):
    rng, annotations = np.random.default_rng(seed), []
    for number, name in enumerate(IMAGES):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.new("L", (40, 30), number).save(folder / name)
        for _ in range(rng.integers(1, 4)):
            seen = (rng.random(5) < 0.6) * [0, 2, 2, 0, 2] + np.eye(5)[rng.integers(3)]
            rows = np.column_stack([rng.uniform(-2, 40, (5, 2)), seen])
            annotations.append(
                {"image_id": number, "category_id": 1, "keypoints": rows.ravel().tolist()}
            )
    images = [{"id": number, "file_name": name} for number, name in enumerate(IMAGES)]
    content = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "keypoints": NAMES}],
    }
    (folder / "in.json").write_text(json.dumps(content))
    return folder / "in.json"


def contents(faces):
    rows = [[read_image(face.image).getpixel((0, 0))[0], *face.points.ravel()] for face in faces]
    return sorted(np.nan_to_num(rows, nan=-99).tolist())


@given(st.integers(0, 10**6), st.sampled_from(OUTS))
def test_a_round_trip(tmp_path_factory, seed, name):
    folder = tmp_path_factory.mktemp("convert")
    before = read_labels(write_labels(folder, seed))
    assert lmkjax.convert(folder / "in.json", folder / name) == len(before)
    after = read_labels(folder / name)
    np.testing.assert_allclose(contents(after), contents(before), atol=1e-6)
    assert "pts" in name or list(after[0].scheme.points) == NAMES


@pytest.mark.parametrize("name", OUTS)
def test_68_points_keep_their_scheme_and_nothing_is_overwritten(drawn, tmp_path, name):
    assert main(["convert", str(drawn / "test"), str(tmp_path / name)]) == 0
    assert read_labels(tmp_path / name)[0].scheme == read_labels(drawn / "test")[0].scheme
    with pytest.raises(LmkjaxError, match="exists already"):
        lmkjax.convert(drawn / "test", tmp_path / name)


def test_dlib_gets_whole_pixels_and_a_spreadsheet_no_formula(tmp_path):
    labels = write_labels(tmp_path, 0)
    lmkjax.convert(labels, tmp_path / "out.xml")
    for part in ElementTree.parse(tmp_path / "out.xml").iter("part"):
        assert abs(int(part.get("x")) - float(part.get("exact_x"))) <= 0.5
    lmkjax.convert(labels, tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text()
    assert ",=" not in text
    assert "\n=" not in text


def test_images_that_lie_in_a_table_get_files(tmp_path):
    (tmp_path / "in.csv").write_text("nose_x,nose_y,Image\n1,0.5,10 20 30 40\n")
    lmkjax.convert(tmp_path / "in.csv", tmp_path / "out.json")
    assert contents(read_labels(tmp_path / "out.json")) == [[10, 1, 0.5]]
