import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmkjax.core.shapes import denoise, fit_similarity
from lmkjax.data.batches import mixture


def shapes(rng, faces, points):
    """Shapes that vary in two ways, each turned, scaled and moved at random."""

    def normal(*size):
        return rng.normal(size=(*size, 2)) @ [1, 1j]

    own = normal(points) + 0.15 * rng.normal(size=(faces, 2)) @ normal(2, points)
    placed = 30 * np.exp(0.2 * normal(faces, 1) + 6j * rng.random((faces, 1))) * own
    placed += 100 * normal(faces, 1)
    return np.stack([placed.real, placed.imag], axis=-1)


def test_a_similarity_is_recovered_from_the_points_that_have_weight():
    shape = np.array([0, 1, 1j, 2 + 3j])
    found = (2j * shape + 5 + np.array([0, 0, 0, 99]))[None]
    fitted = fit_similarity(shape, found, np.array([[1.0, 2, 1, 0]]))
    np.testing.assert_allclose(np.ravel(fitted), [2j, 5], atol=1e-9)


def test_unsure_points_follow_the_others_and_a_steady_model_is_left_alone():
    rng = np.random.default_rng(0)
    truth, peaks = shapes(rng, 300, 20), rng.choice([0.9, 0.9, 0.9, 0.6], (300, 20))
    noise = rng.normal(size=truth.shape) * 0.4 / peaks[..., None] ** 4
    gaps = np.linalg.norm(noise, axis=-1)
    errors = np.linalg.norm(denoise(truth + noise, peaks, gaps) - truth, axis=-1)
    assert errors[peaks < 0.9].mean() < 0.6 * gaps[peaks < 0.9].mean()
    assert errors[peaks == 0.9].mean() < gaps[peaks == 0.9].mean()
    np.testing.assert_allclose(denoise(truth, peaks, 0 * gaps), truth, atol=1e-4)


@given(st.integers(1, 4), st.integers(1, 5), st.sampled_from([0.0, 1.0]), st.floats(0, 1))
def test_any_few_or_collapsed_shapes_stay_finite(faces, points, spread, peak):
    found = spread * shapes(np.random.default_rng(0), faces, points)
    peaks = np.full((faces, points), peak)
    assert np.isfinite(denoise(found, peaks, 1 - peaks)).all()


@pytest.mark.parametrize(("labels", "kept", "count"), [(100, 100, 8), (100, 900, 4), (1, 9999, 1)])
def test_an_automatic_share_goes_by_the_square_roots(labels, kept, count):
    pools = mixture([None] * labels, [None] * kept, 16, "auto")
    assert [share for _, share in pools] == [count, 16 - count]
