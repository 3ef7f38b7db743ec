import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lmkjax import LmkjaxError
from lmkjax.core.schemes import IBUG_68, WFLW_98, numbered
from lmkjax.data.crops import points_box
from lmkjax.data.formats.pts import read_points, write_points
from lmkjax.data.labels import read_labels
from lmkjax.data.records import Face
from lmkjax.data.sides import choose_scheme

SAMPLES = Path(__file__).parents[2] / "shared" / "data" / "formats.tar.gz"


def pts_file(folder, text, name="a"):
    (folder / f"{name}.jpg").touch()
    (folder / f"{name}.pts").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / f"{name}.pts"


@pytest.mark.parametrize(
    "text",
    [
        "version: 1\nn_points:  2\n{\n1 2.5\n-3 4\n}",
        "\ufeffVersion: 1\r\nN_POINTS: 2\r\n{\r\n1\t2.5\r\n-3\t4\r\n}\r\n\r\n",
        "1 2.5\n-3e0 4 \n\n",
    ],
)
def test_pts_counts_from_one_however_it_is_saved(tmp_path, text):
    (face,) = read_labels(pts_file(tmp_path, text))
    assert face.points.tolist() == [[0, 1.5], [-4, 3]]
    assert face.image == tmp_path / "a.jpg"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no points"),
        ("n_points: 3\n{\n1 2\n}", "n_points is 3, but it has 1"),
        ("n_points: 1\n{\n1 2", "cut short"),
        ("1 2\n1,5 2,5", "line 2: '1,5' .* decimal point"),
        ("1 2 3", "line 1: expected `x y`"),
        ("1 inf", "'inf' is not a coordinate"),
        ("1 2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_pts_file_is_named_with_the_cause(tmp_path, text, message):
    with pytest.raises(LmkjaxError, match=rf"a\.pts.*{message}"):
        read_labels(pts_file(tmp_path, text))


@given(arrays(float, (5, 2), elements=st.floats(-1e4, 1e4)), arrays(bool, 5))
def test_pts_keeps_every_point_and_gap(tmp_path_factory, points, gaps):
    points[gaps] = np.nan
    path = tmp_path_factory.getbasetemp() / "round-trip.pts"
    write_points(path, points)
    np.testing.assert_allclose(read_points(path), points, atol=6e-4)


def test_pts_files_find_their_images(tmp_path):
    (tmp_path / "é.v2.PNG").touch()
    for index, name in enumerate(["é.v2.pts", "é.v2.PNG.pts", "é.v2_2.PTS", "._é.v2.pts"]):
        (tmp_path / name).write_text(f"{index} 1\n5 5")
    faces = read_labels([tmp_path, tmp_path / "é.v2.pts"])
    assert [face.image.name for face in faces] == ["é.v2.PNG"] * 3


def test_every_pts_file_without_an_image_is_listed(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.pts").write_text("1 1")
    with pytest.raises(LmkjaxError, match=r"(?s)a\.pts: no image.*b\.pts: no image"):
        read_labels(tmp_path)


def test_mixed_counts_are_refused(tmp_path):
    files = [pts_file(tmp_path, "1 1", "a"), pts_file(tmp_path, "1 1\n2 2", "b")]
    with pytest.raises(LmkjaxError, match=r"(?s)mix schemes.*2 points, as in .*b\.pts"):
        read_labels(files)


def test_a_wflw_list_in_its_own_layout(tmp_path):
    image = tmp_path / "WFLW_images" / "0--Parade" / "a b.jpg"
    listed = tmp_path / "WFLW_annotations" / "lists" / "train.txt"
    for path in (image, listed):
        path.parent.mkdir(parents=True)
        path.touch()
    line = " ".join(map(str, range(206))) + " 0--Parade\\a b.jpg\r\n"
    listed.write_text(line + "\n")
    (face,) = read_labels(tmp_path)
    assert face.image == image
    np.testing.assert_array_equal(face.points, np.arange(196).reshape(98, 2))

    listed.with_name("test.txt").write_text(line + "1 2 3")
    with pytest.raises(LmkjaxError, match="several lists of labels"):
        read_labels(tmp_path)
    with pytest.raises(LmkjaxError, match=r"test\.txt, line 2: .* 3 fields"):
        read_labels(listed.with_name("test.txt"))


def test_68_points_in_another_order_are_not_taken_for_ibugs(drawn):
    faces = read_labels(drawn / "test")
    assert choose_scheme(faces) == IBUG_68
    order = np.random.default_rng(0).permutation(68)
    shuffled = [Face(f.image, f.points[order], f.origin) for f in faces]
    assert choose_scheme(shuffled) == numbered(68)


@pytest.mark.skipif(not SAMPLES.exists(), reason=f"the real samples are not at {SAMPLES}")
def test_real_samples(tmp_path):
    with tarfile.open(SAMPLES) as archive:
        archive.extractall(tmp_path, filter="data")
    for folder, count, scheme in (("pts", 13, IBUG_68), ("wflw", 4, WFLW_98)):
        faces = read_labels(tmp_path / "formats" / folder)
        assert len(faces) == count
        for face in faces:
            assert choose_scheme([face]) == scheme
            assert face.image.exists()
            assert (points_box(face.points) > -20).all()
