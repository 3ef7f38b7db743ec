"""Each equation of the paper against values worked by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmkjax import load_config
from lmkjax.core import metrics
from lmkjax.core.heatmaps import encode_points
from lmkjax.core.losses import adaptive_wing, heatmap_loss, weight_map
from lmkjax.core.schemes import IBUG_68, WFLW_98, numbered
from lmkjax.core.sifting import chi_square_confidence, pair_distance


@pytest.mark.parametrize(
    ("prediction", "target", "expected"),
    [
        (0.0, 0.0, 0.0),
        (0.25, 0.0, 0.741731),  # 14 ln(1 + 0.25^2.1)
        (0.75, 1.0, 2.756777),  # 14 ln(1 + 0.25^1.1)
        (0.0, 1.0, 10.259383),  # A = 9.797850, C = -0.461533
        (1.0, 0.0, 8.495946),  # A = 11.121422, C = 2.625476
    ],
)
def test_adaptive_wing(prediction, target, expected):
    loss = adaptive_wing(jnp.array(prediction), jnp.array(target))
    assert loss == pytest.approx(expected, rel=1e-5, abs=1e-7)


@given(st.floats(-2, 2), st.floats(0, 1), st.floats(0.5, 3), st.floats(0.2, 1))
def test_adaptive_wing_is_equation_1_as_printed(guess, y, epsilon, theta):
    power, error = 2.1 - y, abs(y - guess)
    a = 14 / (1 + (theta / epsilon) ** power) * power * (theta / epsilon) ** (power - 1) / epsilon
    c = theta * a - 14 * np.log(1 + (theta / epsilon) ** power)
    printed = 14 * np.log(1 + (error / epsilon) ** power) if error < theta else a * error - c
    loss = adaptive_wing(jnp.array(guess), jnp.array(y), epsilon=epsilon, theta=theta)
    assert loss == pytest.approx(printed, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("prediction", "target", "slope"),
    [(0.0, 0.0, 0.0), (1.0, 1.0, 0.0), (0.5, 0.0, 11.1214), (2.0, 0.0, 11.1214)],
)
def test_adaptive_wing_gradient_at_zero_error_and_at_the_join(prediction, target, slope):
    gradient = jax.grad(adaptive_wing)(jnp.array(prediction), jnp.array(target))
    assert gradient == pytest.approx(slope, abs=1e-2)


def test_weight_map_dilates_what_exceeds_a_fifth():
    target = jnp.zeros((5, 6, 1)).at[0, 1].set(0.3).at[4, 5].set(0.2)
    expected = np.ones((5, 6))
    expected[:2, :3] = 11
    np.testing.assert_array_equal(weight_map(target)[..., 0], expected)


def test_heatmap_loss_sums_stacks_and_masks_unknown_maps():
    stacks = jnp.zeros((2, 4, 4, 2)).at[..., 0].set(0.25).at[..., 1].set(9.0)
    arguments = (jnp.zeros((4, 4, 2)), jnp.array([True, False]), load_config().loss)
    loss, gradient = jax.value_and_grad(heatmap_loss)(stacks, *arguments)
    assert loss == pytest.approx(2 * 0.741731 / 2, rel=1e-4)
    assert not gradient[..., 1].any()


def peaks(*points):
    return encode_points(jnp.array(points), 16, sigma=1.75, radius=3)[None]


def test_confidence_is_zero_for_the_target_itself_also_at_the_border():
    maps = peaks((8.0, 5.0), (0.0, 0.0), (15.0, 1.0))
    assert chi_square_confidence(maps) == pytest.approx(0, abs=1e-6)


def test_confidence_of_a_half_height_peak():
    # Each cell adds (E/2)² / E = E/4, and the template sums to 4.199764² = 17.63802.
    maps = peaks((8.0, 5.0), (7.0, 9.0)).at[..., 0].multiply(0.5)
    assert chi_square_confidence(maps) == pytest.approx(-17.63802 / 4 / 2, rel=1e-4)


def test_distance_squares_errors_but_not_the_normaliser():
    points = jnp.zeros((2, 2, 2))
    other = jnp.array([[[3.0, 4.0], [0.0, 1.0]], [[0.0, 0.0], [0.0, 0.0]]])
    distance = pair_distance(points, other, jnp.array([10.0, 10.0]))
    np.testing.assert_allclose(distance, [(25 + 1) / 2 / 10, 0])


def test_scores_work_under_a_users_transformations():
    maps = peaks((8.0, 5.0)) * 0.5
    gradient = jax.jit(jax.grad(lambda m: chi_square_confidence(m).sum()))(maps)
    assert gradient[0, 5, 8, 0] == pytest.approx(1.0)
    assert jax.vmap(chi_square_confidence)(maps[None]).shape == (1, 1)


def test_face_sizes():
    points = jnp.zeros((68, 2)).at[42:48, 0].set(10.0).at[36, 0].set(-6.0).at[8, 1].set(12.0)
    sizes = {by: float(metrics.face_size(points, IBUG_68, by)) for by in IBUG_68.normalisers}
    expected = {"pupils": 11, "eye_corners": 16, "diagonal": 20, "box": (16 * 12) ** 0.5}
    assert sizes == pytest.approx(expected)
    points = jnp.zeros((98, 2)).at[97].set(jnp.array([3.0, 4.0])).at[72, 0].set(7.0)
    assert metrics.face_size(points, WFLW_98, "pupils") == 5
    assert metrics.face_size(points, WFLW_98, "eye_corners") == 7
    assert numbered(4).normalisers == ("diagonal", "box")


def test_nme_leaves_out_missing_points():
    truth = jnp.array([[0.0, 0.0], [jnp.nan, jnp.nan], [1.0, 1.0]])
    prediction = jnp.array([[3.0, 4.0], [50.0, 50.0], [1.0, 2.0]])
    assert metrics.nme(prediction, truth, 10.0) == pytest.approx(0.3)


def test_failure_rate_and_area():
    errors = jnp.array([0.02, 0.05, 0.09, 0.2])
    assert metrics.failure_rate(errors, 0.08) == 0.5
    assert metrics.failure_rate(errors, 0.10) == 0.25
    assert metrics.area_under_curve(errors, 0.1) == pytest.approx((0.8 + 0.5 + 0.1 + 0) / 4)
