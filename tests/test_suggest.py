import json
import shutil

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import lmkjax
from lmkjax.data.labels import read_labels
from lmkjax.data.pseudo_labels import PseudoLabels
from lmkjax.data.sides import choose_scheme
from lmkjax.pipelines.run import Run
from lmkjax.pipelines.suggest import representatives


@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.integers(0, 8))
def test_the_picks_come_from_different_groups_the_largest_first(groups, count):
    groups = np.array(groups)
    picks = groups[representatives(np.float64(groups[:, None] != groups[None]), count)]
    sizes = np.bincount(groups)
    assert len(set(picks)) == len(picks) == min(count, len(set(groups)))
    assert sizes[picks].tolist() == sorted(sizes, reverse=True)[: len(picks)]


def test_the_suggestions_are_unsure_images_and_serve_as_labels(fitted, model, drawn):
    faces = read_labels([drawn / "labelled", fitted.suggestions])[60:]
    assert len({face.image for face in faces}) == 20
    assert choose_scheme(faces) == model.scheme
    np.testing.assert_allclose(faces[0].points, model.predict(faces[0].image).points[0], atol=0.01)
    sifted = PseudoLabels.read(Run(fitted.model.parent).pseudo_labels)
    chosen = np.isin([row["image"] for row in sifted.rows()], [str(face.image) for face in faces])
    assert sifted.confidence[chosen].mean() < sifted.confidence[~chosen].mean()
    assert faces[0].image.name in fitted.report.read_text()


def test_labelled_images_and_copies_are_not_suggested(fitted, drawn, tmp_path):
    run, pool = tmp_path / "run", tmp_path / "pool"
    shutil.copytree(fitted.model.parent / "teacher", run / "teacher")
    pool.mkdir()
    sources = {"a": "test/face0000", "b": "test/face0000", "c": "labelled/face0001"}
    for name, source in sources.items():
        shutil.copy(drawn / f"{source}.jpg", pool / f"{name}.jpg")
    lmkjax.sift(pool, out=run)
    result = lmkjax.train_student(out=run, overrides={"student.steps": 1})
    images = json.loads(result.suggestions.read_text())["images"]
    assert [image["file_name"] for image in images] == [str(pool / "a.jpg")]

    result.suggestions.write_text("corrected")
    result.report.unlink()
    lmkjax.train_student(out=run, overrides={"student.steps": 1})
    assert result.suggestions.read_text() == "corrected"
