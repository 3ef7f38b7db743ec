import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lmkjax import devices, load_config
from lmkjax.core.schemes import IBUG_68
from lmkjax.data.batches import Batch
from lmkjax.data.drawn import draw_face
from lmkjax.inference.forward import initial_variables, network_for
from lmkjax.models.convolution import convolve
from lmkjax.models.resnet import HalvingConv
from lmkjax.training.steps import Controls, HeatmapStep


def drawn_batch(count, size):
    faces = [draw_face(np.random.default_rng(seed), size * 3 // 2) for seed in range(count)]
    images, points = zip(*faces, strict=True)
    return Batch(np.stack(images), np.float32(points), np.arange(count, dtype=np.int32))


def random_variables(config):
    """Random weights, with no zeros to stop a gradient, made without compiling anything."""
    network, rng = network_for(config.model, 68), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: initial_variables(network, jax.random.key(0)))

    def random(path, leaf):
        if leaf.ndim == 1:
            return np.full(leaf.shape, path[-1].key in ("scale", "var"), np.float32)
        return np.float32(rng.normal(0, 0.3 * np.prod(leaf.shape[:-1]) ** -0.5, leaf.shape))

    return jax.tree.map_with_path(random, shapes)


def take_steps(config, batch, count, rates):
    step, variables = HeatmapStep.of(config, IBUG_68), random_variables(config)
    state = jax.tree.map(np.array, step.initial_state(variables))
    state, mapped, losses = devices.replicate(state, count), devices.map_steps(step, count), []
    for rate in rates:
        controls = Controls(np.zeros(3, np.int32), np.float32(rate), np.float32(0.5))
        state, metrics = mapped(state, *jax.tree.map(lambda x: x[None], (batch, controls)))
        losses.append(metrics["loss"].item())
    return variables, jax.device_get(state), losses


@pytest.mark.parametrize("side", [3, 5])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("mixed", 1e-2)])
def test_the_convolutions_gradients_equal_jaxs_own(side, precision, tolerance):
    rng = np.random.default_rng(0)
    shapes = [(2, 6, 7, 3), (side, side, 3, 4), (2, 6, 7, 4)]
    *operands, cotangent = (jnp.float32(rng.normal(size=shape)) for shape in shapes)

    def stock(images, kernel):
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(
            images, kernel, (1, 1), "SAME", dimension_numbers=layout
        )

    def results(f):
        value, backward = jax.vjp(f, *operands)
        return value, *backward(cotangent)

    with devices.products_in(precision):
        ours = jax.jit(lambda: results(convolve))()
    for found, expected in zip(ours, results(stock), strict=True):
        np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("side", [1, 3])
def test_a_halving_convolution_is_centred_as_pytorchs(side):
    rng = np.random.default_rng(0)
    images, kernel = (np.float32(rng.normal(size=s)) for s in [(2, 8, 8, 3), (side, side, 3, 4)])
    expected = jax.lax.conv_general_dilated(
        images, kernel, (2, 2), [(side // 2,) * 2] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    found = jax.jit(HalvingConv(4, side).apply)({"params": {"kernel": kernel}}, images)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_two_devices_give_one_devices_update(tiny):
    config, batch = load_config(tiny), drawn_batch(8, 48)
    (start, one, one_loss), (_, two, two_loss) = (
        take_steps(config, batch, count, [0.01]) for count in (1, 2)
    )
    assert one_loss == pytest.approx(two_loss, rel=1e-5)
    chex.assert_trees_all_close(one, two, atol=2e-5)
    moved = jax.tree.map(lambda a, b: np.abs(a - b).max(), start, one.variables)
    assert min(jax.tree.leaves(moved)) > 2e-4
    halfway = jax.tree.map(lambda a, b: (a + b) / 2, start, one.variables)
    chex.assert_trees_all_close(one.average, halfway, atol=1e-6)


def test_bfloat16_learns_and_keeps_float32_weights(tiny):
    changes = {"runtime.precision": "bfloat16", "optimiser.name": "adamw", "network.stacks": 2}
    _, state, losses = take_steps(load_config(tiny, changes), drawn_batch(4, 48), 1, [0.003] * 10)
    assert losses[-1] < 0.8 * losses[0]
    assert {leaf.dtype for leaf in jax.tree.leaves(state.variables)} == {np.dtype("float32")}


def test_the_paper_network_takes_a_real_training_step():
    config = load_config("paper")
    start, state, losses = take_steps(config, drawn_batch(1, 256), 1, [1e-5, 0.0])
    assert 0 < losses[1] < losses[0]
    assert 23e6 < sum(leaf.size for leaf in jax.tree.leaves(start["params"])) < 25e6
    moved = jax.tree.map(lambda a, b: (a != b).any(), start, state.variables)
    assert all(jax.tree.leaves(moved))
    apply = network_for(config.model, 68).apply
    assert jax.eval_shape(apply, start, jnp.zeros((2, 256, 256, 3))).shape == (4, 2, 64, 64, 69)
