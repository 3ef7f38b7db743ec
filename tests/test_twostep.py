import json
import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

import lmkjax
from lmkjax import LmkjaxError, devices, load_config
from lmkjax.core import metrics
from lmkjax.core.losses import reconstruction_loss
from lmkjax.core.schemes import numbered
from lmkjax.data.batches import Batch
from lmkjax.data.drawn import draw_face
from lmkjax.data.formats.pts import write_points
from lmkjax.models.twostep import TwoStepNetwork
from lmkjax.storage import read_lines
from lmkjax.training.checkpoints import Checkpoints
from lmkjax.training.steps import Controls
from lmkjax.training.twostep import Examples, TwoStep, initial_state, two_step_update

POINTS = ["right_eye", "left_eye", "nose"]
SMALL = {"twostep.network": {"input_size": 8, "widths": [4, 4, 4], "code": 16}}
NETWORK = TwoStepNetwork(load_config(overrides=SMALL).twostep.network, 3)


@pytest.fixture(scope="module")
def state():
    return jax.jit(initial_state, static_argnums=0)(NETWORK, jax.random.key(0))


@pytest.fixture(scope="module")
def examples():
    rng = np.random.default_rng(0)
    images, points = (jnp.float32(rng.random((3, 4, *shape))) for shape in [(8, 8, 1), (3, 2)])
    gaps = points[2].at[0, 1].set(jnp.nan)
    return Examples((images[0] / 2, images[0]), (images[1], points[1]), (images[2], gaps))


update = jax.jit(lambda state, examples: two_step_update(NETWORK, state, examples, 0.01))


def changed(before, after):
    parts = [(s.params | s._asdict()) for s in (before, after)]
    differ = jax.tree.map(lambda a, b: bool((a != b).any()), *parts)
    return {name for name in differ if any(jax.tree.leaves(differ[name]))} - {"params"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unlabelled", {"encoder", "decoder", "reconstruction"}),
        ("source", {"encoder", "regressor", "regression"}),
        ("labelled", {"encoder", "regressor", "regression"}),
    ],
)
def test_each_half_changes_only_its_own_parameters_and_the_encoder(state, examples, name, expected):
    # After a whole update, both optimisers have momentum that could leak into the other's part.
    warm, _ = update(state, examples)
    after, losses = update(warm, Examples(**{name: getattr(examples, name)}))
    assert changed(warm, after) == expected
    assert list(losses) == [name]


def test_the_update_is_its_three_steps_in_the_papers_order(state, examples):
    stepwise = state
    for name in ("unlabelled", "source", "labelled"):
        stepwise, _ = update(stepwise, Examples(**{name: getattr(examples, name)}))
    chex.assert_trees_all_close(update(state, examples)[0], stepwise, atol=1e-5)


def test_the_update_works_under_vmap_and_grad(state, examples):
    def loss_after_reconstruction(rate):
        return two_step_update(NETWORK, state, examples._replace(labelled=None), rate)[1]["source"]

    rates = jnp.array([0.0, 1e-4])
    losses, slopes = jax.jit(jax.vmap(jax.value_and_grad(loss_after_reconstruction)))(rates)
    np.testing.assert_allclose(slopes.mean(), (losses[1] - losses[0]) / 1e-4, rtol=0.1)


def test_the_scan_on_two_devices_equals_a_python_loop_on_one(state):
    rng, steps = np.random.default_rng(0), 4
    step = TwoStep(numbered(3), load_config(overrides=SMALL).twostep, "float32")

    def batch():
        canvases = rng.integers(0, 256, (steps, 4, 12, 12, 3), np.uint8)
        points = np.float32(rng.uniform(2, 10, (steps, 4, 3, 2)))
        return Batch(canvases, points, np.tile(np.arange(4, dtype=np.int32), (steps, 1)))

    batches = {name: batch() for name in Examples._fields}
    rates = np.float32([1e-3, 2e-3, 1e-3, 5e-4])
    controls = Controls(np.arange(steps, dtype=np.int32)[:, None], rates, np.ones(steps))
    one = jax.jit(jax.vmap(step, (None, 0, None), None, axis_name=devices.AXIS))
    looped, losses = state, []
    for index in range(steps):
        own = jax.tree.map(lambda x, index=index: x[index], (batches, controls))
        looped, loss = one(looped, jax.tree.map(lambda x: x[None], own[0]), own[1])
        losses.append(loss["unlabelled_loss"])
    start = devices.replicate(jax.tree.map(np.array, state), 2)
    scanned, scanned_losses = devices.map_steps(step, 2)(start, batches, controls)
    chex.assert_trees_all_close(jax.device_get(scanned.params), looped.params, atol=1e-5)
    np.testing.assert_allclose(scanned_losses["unlabelled_loss"], losses, rtol=1e-5)


def test_the_papers_network_has_its_layers_and_takes_a_step():
    network = TwoStepNetwork(load_config("paper").twostep.network, 3)
    state = jax.jit(initial_state, static_argnums=0)(network, jax.random.key(0))

    def kernels(part):
        return [leaf.shape[-2:] for leaf in jax.tree.leaves(state.params[part]) if leaf.ndim > 1]

    encoder = [(1, 300), (300, 250), (250, 200), (200, 150), (150, 100), (6400, 500)]
    assert kernels("encoder") == encoder
    assert kernels("decoder") == [shape[::-1] for shape in encoder[::-1]]
    images = jnp.full((1, 32, 32, 1), 0.8)
    examples = Examples((images, images), (images, jnp.full((1, 3, 2), 0.5)))
    step = jax.jit(lambda state: two_step_update(network, state, examples, 1e-5))
    state, first = step(state)
    assert all(loss < first[name] for name, loss in step(state)[1].items())


def test_reconstruction_error_is_summed_over_each_image():
    images = jnp.stack([jnp.full((2, 2, 1), 0.5), jnp.ones((2, 2, 1))])
    assert reconstruction_loss(jnp.zeros_like(images), images).tolist() == [1.0, 4.0]


def test_precision_and_its_auc_by_hand():
    truth = np.float32([[[0, 0], [np.nan, np.nan]], [[0, 0], [0, 0]]])
    found = np.float32([[[3, 0], [9, 9]], [[0, 14], [36, 48]]])
    errors = metrics.point_errors(found, truth, np.float32([100, 200]))
    np.testing.assert_allclose(errors, [[0.03, np.nan], [0.07, 0.3]], rtol=1e-6)
    errors = errors.at[1, 1].set(0.28)
    np.testing.assert_allclose(3 * metrics.precision_curve(errors)[:8], [0, 1, 2, 2, 2, 2, 3, 3])
    assert metrics.precision_auc(errors) == pytest.approx((0.975 + 0.925 + 0.725) / 3)


def write_look(folder, count, seed, look):
    """Writes close-ups of drawn faces, off-centre by up to a fifth of the side."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    for index in range(count):
        image, points = draw_face(rng, 48)
        corner = rng.integers(2, 15, 2)
        look(image.crop(np.append(corner, corner + 32).tolist())).save(
            folder / f"face{index:04d}.jpg", quality=95
        )
        write_points(folder / f"face{index:04d}.pts", points - corner)
    return folder


def engraved(image):
    return ImageOps.equalize(image.convert("L")).filter(ImageFilter.EDGE_ENHANCE)


@pytest.fixture(scope="module")
def looks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("looks")
    counts = {"source": 600, "labelled": 200, "unlabelled": 100, "test": 60, "source test": 60}
    return {
        name: write_look(
            folder / name, count, seed, Image.Image.copy if "source" in name else engraved
        )
        for seed, (name, count) in enumerate(counts.items())
    }


def train(looks, out, steps, **overrides):
    gentle = {"rotation": 10, "scale": 0.1, "shift": 0.05}
    settings = {
        "twostep.network": {"widths": [16, 32, 32], "code": 128},
        "twostep": {"steps": steps, "scan": 10, "batch_size": 16, "learning_rate": 0.001},
        "twostep.source_augment": gentle,
        "twostep.target_augment": gentle,
    }
    return lmkjax.train_twostep(
        looks["labelled"],
        looks["unlabelled"],
        source=looks["source"],
        points=POINTS,
        out=out,
        overrides=settings | overrides,
    )


@pytest.fixture(scope="module")
def trained(looks, tmp_path_factory):
    return train(looks, tmp_path_factory.mktemp("twostep"), 1000)


def test_it_learns_on_faces_of_two_looks(trained, looks):
    for look in ("test", "source test"):
        scores = lmkjax.evaluate(trained.model, looks[look])
        assert scores.total.nme < 0.8 * scores.mean_position.nme
        assert scores.total.precision.within_10 > scores.mean_position.precision.within_10 + 15
    first, *_, last = read_lines(trained.model.parent / "twostep" / "metrics.jsonl")
    assert last["unlabelled_loss"] < 0.7 * first["unlabelled_loss"]


def test_its_model_works_like_any_other(trained, looks, tmp_path):
    model = lmkjax.load(trained.model)
    faces = model.predict(looks["test"] / "face0000.jpg")
    assert (faces.points.shape, model.scheme.points) == ((1, 3, 2), tuple(POINTS))
    blank = model.predict(np.zeros((32, 32, 3), np.uint8))
    sure = [model.predict(path).confidence for path in looks["test"].glob("*.jpg")]
    assert 0 < blank.confidence.mean() < 0.2 < np.mean(sure) <= np.max(sure) <= 1
    lmkjax.predict(looks["test"], model=trained.model, out=tmp_path / "points.json")
    first = json.loads((tmp_path / "points.json").read_text())["annotations"][0]
    np.testing.assert_allclose(first["keypoints"][:2], faces.points[0, 0], atol=0.01)
    assert re.search("Delivered the two-step model: .* mean shape", trained.report.read_text())


def test_a_stopped_run_ends_as_an_unbroken_one(looks, tmp_path, monkeypatch):
    # Checkpoints fall at the end of the scan that passes them.
    settings = {"runtime.checkpoint_every": 15}
    unbroken = train(looks, tmp_path / "unbroken", 40, **settings)
    save, saved = Checkpoints.save, []

    def interrupted(self, step, state):
        saved.append(step)
        if len(saved) == 2:
            raise KeyboardInterrupt
        save(self, step, state)

    monkeypatch.setattr(Checkpoints, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(looks, tmp_path / "run", 40, **settings)
    resumed = train(looks, tmp_path / "run", 40, **settings)
    assert saved == [20, 30, 30, 40]
    assert resumed.model.read_bytes() == unbroken.model.read_bytes()


def test_the_two_methods_do_not_share_a_folder_or_weights(trained, fitted, looks, tiny, tmp_path):
    with pytest.raises(LmkjaxError, match="the other method"):
        lmkjax.fit(looks["labelled"], out=trained.model.parent, config=tiny)
    with pytest.raises(LmkjaxError, match="the other method"):
        train(looks, fitted.model.parent, 10)
    with pytest.raises(LmkjaxError, match="a two-step model"):
        lmkjax.fit(looks["labelled"], out=tmp_path, init=trained.model)
