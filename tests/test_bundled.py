"""The bundled model, and what its confidence means."""

import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lmkjax
from lmkjax.cli import main
from lmkjax.core.confidence import point_confidence
from lmkjax.core.schemes import IBUG_68
from lmkjax.data.crops import points_box
from lmkjax.data.drawn import draw_face
from lmkjax.inference.model_file import BUNDLED


@pytest.fixture(scope="module")
def bundled():
    return lmkjax.load()


def test_it_is_small_carries_its_terms_and_was_trained_by_its_config(bundled, tmp_path):
    assert lmkjax.load(shutil.copy(BUNDLED, tmp_path)).digest == bundled.digest
    for variables, limit in [(bundled.variables, 8e6), (bundled.finder.variables, 4e6)]:
        assert sum(leaf.nbytes for leaf in jax.tree.leaves(variables)) <= limit
    assert bundled.scheme == IBUG_68
    assert "non-commercial" in bundled.terms
    config, trained = lmkjax.load_config("faces"), lmkjax.Config.model_validate(bundled.training)
    assert bundled.config.network == config.student.network
    assert (trained.augment, trained.student.steps) == (config.augment, config.student.steps)


def test_it_finds_drawn_faces_and_doubts_a_covered_eye(bundled):
    eye, errors, drops = IBUG_68.indices(IBUG_68.pupils[0]), [], []
    for seed in range(8):
        image, truth = draw_face(np.random.default_rng(seed), 192)
        box = points_box(truth)
        clear = bundled.predict(image, box)
        errors.append(np.linalg.norm(clear.points[0] - truth, axis=-1)[36:].mean() / np.ptp(truth))
        image.paste("grey", tuple(points_box(truth[eye]).astype(int) + np.array([-9, -12, 9, 12])))
        drops.append((clear.confidence - bundled.predict(image, box).confidence)[0])
    assert np.median(errors) < 0.04
    drops = np.mean(drops, axis=0)
    assert drops[eye].mean() > max(0.1, 2 * np.delete(drops, eye).mean())


def test_predict_needs_no_model(bundled, drawn, tmp_path):
    image = drawn / "test" / "face0000.jpg"
    assert main(["predict", str(image), "--out", str(tmp_path / "points.csv")]) == 0
    row = (tmp_path / "points.csv").read_text().splitlines()[1].split(",")
    found = np.array(row[5:], float).reshape(68, 3)
    np.testing.assert_allclose(found[:, :2], bundled.predict(image).points[0], atol=0.01)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 500))
def test_confidence_is_a_chance_that_grows_with_the_peak(a, b, size):
    low, high = point_confidence(jnp.array([sorted([a, b])]), jnp.array([size]), 4.0, 128)[0]
    assert 0 <= low <= high + 1e-6 < 1
