"""Pixels and labels move together: in schemes, crops and augmentation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lmkjax import LmkjaxError, load_config
from lmkjax.core.augment import augment, bend, random_view
from lmkjax.core.geometry import invert, sample, transform, view_matrix, warp
from lmkjax.core.schemes import IBUG_68, WFLW_98, Scheme, numbered
from lmkjax.data import crops
from lmkjax.data.drawn import draw_face

EYES = Scheme("eyes", ("right", "left", "nose"), mirror_pairs=(("right", "left"),))
STILL = dict.fromkeys(["rotation", "scale", "stretch", "shift", "bend", "colour", "occlusion"], 0.0)


def spots(points, width, height, sigma):
    """An image with one point's blob in each colour channel."""
    y, x = np.mgrid[:height, :width]
    squared = (x[..., None] - points[:, 0]) ** 2 + (y[..., None] - points[:, 1]) ** 2
    return np.rint(255 * np.exp(-squared / (2 * sigma**2))).astype(np.uint8)


def centres(image):
    image = np.asarray(image, float)
    y, x = np.mgrid[: image.shape[0], : image.shape[1]]
    sums = [(image * axis[..., None]).sum(axis=(0, 1)) for axis in (x, y)]
    return np.transpose(sums / image.sum(axis=(0, 1)))


def views(canvas, points, scheme, size, **changes):
    config = load_config().augment.model_copy(update=changes)
    keys = jax.random.split(jax.random.key(0), 16)
    canvas, points = jnp.asarray(canvas), jnp.asarray(points, jnp.float32)
    view = jax.jit(jax.vmap(lambda key: augment(key, canvas, points, scheme, size, config)))
    return list(zip(*jax.device_get(view(keys)), strict=True))


def test_a_mirrored_faces_labels_land_on_the_mirrored_pixels():
    image, points = draw_face(np.random.default_rng(0), 64)
    pixels, mirrored = np.asarray(image) / 255, 0
    for view, labels in views(np.asarray(image), points, IBUG_68, 64, **STILL):
        if np.allclose(view, pixels, atol=1e-4):
            np.testing.assert_allclose(labels, points, atol=1e-4)
            continue
        mirrored += 1
        np.testing.assert_allclose(view, pixels[:, ::-1], atol=1e-4)
        for a, b in [(0, 16), (36, 45), (45, 36), (30, 30), (41, 46), (59, 55)]:
            np.testing.assert_allclose(labels[a], [63 - points[b, 0], points[b, 1]], atol=1e-4)
    assert 3 <= mirrored <= 13


@pytest.mark.parametrize(("bent", "tolerance"), [(0.0, 0.05), (0.02, 0.4)])
def test_labels_follow_their_pixels_through_every_view(bent, tolerance):
    # A bent blob's centroid lies a little off its peak.
    points = np.array([[38.3, 42.0], [57.0, 41.5], [47.0, 56.7]])
    for view, labels in views(
        spots(points, 96, 96, 2), points, EYES, 64, bend=bent, colour=0.0, occlusion=0.0
    ):
        found = centres(view)
        # Whichever blob is on the image's left is labelled as the right eye.
        expected = [*sorted(found[:2], key=lambda point: point[0]), found[2]]
        np.testing.assert_allclose(labels, expected, atol=tolerance)


def test_no_pairs_means_no_mirroring_and_gaps_stay_gaps():
    points = np.array([[5.0, 9.0], [np.nan, np.nan]])
    canvas = np.zeros((32, 32, 3), np.uint8)
    for _, labels in views(canvas, points, Scheme("two", ("a", "b")), 32, **STILL):
        np.testing.assert_allclose(labels, points, atol=1e-5)


def test_a_view_is_black_beyond_the_image():
    view = warp(jnp.full((4, 4, 1), 200, jnp.uint8), view_matrix(4, 10), 10)
    np.testing.assert_array_equal(view[..., 0], np.pad(np.full((4, 4), 200), 3))


@given(st.floats(-3, 3), st.floats(0.5, 2), st.floats(-20, 20), st.booleans())
def test_a_view_inverts(angle, zoom, shift, mirror):
    matrix = view_matrix(96, 64, angle=angle, zoom=zoom, shift=shift, mirror=mirror)
    points = jnp.array([[0.0, 0.0], [40.0, 7.0]])
    np.testing.assert_allclose(
        transform(invert(matrix), transform(matrix, points)), points, atol=1e-3
    )


@given(st.floats(25, 55), st.floats(20, 40), st.floats(70, 160), st.integers(0, 8))
def test_a_crop_maps_back_exactly_even_where_it_leaves_the_image(x, y, side, border):
    points = np.array([[35.2, 28.0], [44.0, 31.6], [40.0, 35.0]])
    window = np.array([x, y, side])
    crop = crops.cut(Image.fromarray(spots(points, 80, 60, 3)), window, 64, border)
    found = centres(crop) - border
    np.testing.assert_allclose(crops.from_crop(found, window, 64), points, atol=0.06)
    np.testing.assert_allclose(crops.to_crop(points, window, 64), found, atol=0.06)


def test_a_whole_image_is_padded_and_antialiased():
    stripes = np.zeros((200, 400, 3), np.uint8)
    stripes[:, ::2] = 200
    image = Image.fromarray(stripes)
    rule = load_config(overrides={"crop.boxes": "whole"}).crop
    crop = crops.cut(image, crops.window_round(crops.whole_box(image), rule), 20)
    assert not crop[:5].any()
    assert not crop[15:].any()
    np.testing.assert_allclose(crop[5:15], 100, atol=4)


@pytest.mark.parametrize(
    ("scheme", "unpaired"),
    [
        (IBUG_68, [8, 27, 28, 29, 30, 33, 51, 57, 62, 66]),
        (WFLW_98, [16, 51, 52, 53, 54, 57, 79, 85, 90, 94]),
    ],
)
def test_mirror_pairs_are_mutual_and_leave_the_midline(scheme, unpaired):
    order, same = scheme.mirror_order, np.arange(len(scheme))
    np.testing.assert_array_equal(order[order], same)
    assert np.flatnonzero(order == same).tolist() == unpaired
    for a, b in scheme.mirror_pairs:
        assert a.startswith("right") == b.startswith("left")


@pytest.mark.parametrize(
    ("pairs", "message"),
    [((("a", "z"),), "no point 'z'"), ((("a", "b"), ("b", "c")), "'b' is in two mirror pairs")],
)
def test_a_bad_pair_is_named(pairs, message):
    with pytest.raises(LmkjaxError, match=message):
        Scheme("bad", ("a", "b", "c"), mirror_pairs=pairs)


def test_a_tumbling_share_of_the_views_turns_past_the_usual_limit():
    limits = load_config(overrides={"augment": {"tumble": 0.25, "stretch": 0, "bend": 0}}).augment
    canvas, level = jnp.zeros((6, 6, 3), jnp.uint8), jnp.array([[0.0, 0], [1, 0]])
    views = jax.jit(jax.vmap(lambda key: random_view(key, canvas, level, numbered(2), 4, limits)))
    _, points = views(jax.random.split(jax.random.key(0), 2000))
    degrees = np.abs(np.angle(np.diff(np.asarray(points) @ [1, 1j]), deg=True))
    assert np.mean(degrees > limits.rotation) == pytest.approx(0.25, abs=0.03)
    assert degrees.max() > 175


@pytest.mark.parametrize("strength", [0.015, 0.02])
def test_a_bent_views_labels_lie_on_the_pixels_that_look_at_them(strength):
    points = jnp.float32(np.random.default_rng(0).uniform(24, 104, (50, 2))).at[0].set(jnp.nan)
    keys = jax.random.split(jax.random.key(0), 200)
    grids, moved = jax.jit(jax.vmap(lambda key: bend(key, points, 128, strength)))(keys)
    assert np.isnan(moved[:, 0]).all()
    looked_at = jax.vmap(sample)(grids, moved[:, 1:])
    assert np.abs(looked_at - points[None, 1:]).max() < 0.1
    assert np.abs(moved - points[None])[:, 1:].mean() > 128 * strength
