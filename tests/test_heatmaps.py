import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lmkjax import load_config
from lmkjax.core import heatmaps
from lmkjax.core.schemes import Scheme, numbered

LINE = Scheme("line", ("a", "b", "c"), lines=(("a", "b"),))
PAPER, DEFAULT = load_config("paper").heatmap, load_config().heatmap


@pytest.mark.parametrize("sigma", [DEFAULT.sigma, PAPER.sigma])
def test_encoding_then_decoding_is_accurate_and_unbiased_up_to_the_border(sigma):
    points = jnp.asarray(np.random.default_rng(0).uniform(-0.5, 15.5, (2000, 2)), jnp.float32)
    errors = heatmaps.decode_subpixel(heatmaps.encode_points(points, 16, sigma=sigma, radius=3))
    errors = np.asarray(errors - points)
    assert np.linalg.norm(errors, axis=1).mean() < 0.05
    assert np.abs(errors).max() < 0.01
    assert np.abs(errors.mean(axis=0)).max() < 1e-3
    pull_to_cells = np.mean(errors * np.sign(points - np.round(points)))
    assert abs(pull_to_cells) < 1e-3


def test_the_papers_target_is_a_7x7_gaussian_on_the_nearest_cell():
    maps, _ = heatmaps.encode(jnp.array([[9.3, 4.8]]), numbered(1), 16, PAPER)
    assert np.count_nonzero(maps[..., 0]) == 49
    assert maps[5, 9, 0] == 1
    assert maps[5, 10, 0] == pytest.approx(np.exp(-1 / (2 * 1.75**2)))
    assert heatmaps.decode(maps[..., :1], PAPER).tolist() == [[9, 5]]


def test_the_boundary_is_a_gaussian_of_the_distance_to_the_lines():
    maps, known = heatmaps.encode(jnp.array([[2.0, 3], [10, 3], [5, 12]]), LINE, 16, DEFAULT)
    assert known.all()
    at = [maps[3, 6, -1], maps[4, 6, -1], maps[3, 12, -1], maps[12, 5, -1]]
    np.testing.assert_allclose(at, np.exp([0, -0.5, -2, -40.5]), atol=1e-6)


def test_a_missing_point_is_masked_with_the_boundary_that_needs_it():
    points = jnp.array([[jnp.nan, jnp.nan], [10, 3], [5, 12]])
    maps, known = heatmaps.encode(points, LINE, 16, DEFAULT)
    assert known.tolist() == [False, True, True, False]
    assert np.isfinite(maps).all()
    assert not maps[..., 0].any()


def test_a_scheme_without_lines_has_no_boundary_to_learn():
    _, known = heatmaps.encode(jnp.ones((2, 2)), numbered(2), 8, DEFAULT)
    assert known.tolist() == [True, True, False]


@pytest.mark.parametrize("scale", [0.0, 1.0, 1e4])
def test_decoding_any_map_stays_by_its_best_cell(scale):
    maps = scale * jax.random.normal(jax.random.key(0), (8, 12, 200)) - 0.1
    cells = heatmaps.decode_best_cell(maps)
    y, x = np.unravel_index(maps.reshape(-1, 200).argmax(axis=0), (8, 12))
    np.testing.assert_array_equal(cells, np.column_stack([x, y]))
    assert np.abs(heatmaps.decode_subpixel(maps) - cells).max() <= 1
