"""Finding faces: the maps, the tiles, the bundled finder, and one that `fit` trains."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lmkjax
from lmkjax.config import FinderModel
from lmkjax.core import centres
from lmkjax.data import crops, tiles
from lmkjax.data.drawn import draw_face
from lmkjax.data.formats.pts import write_points
from lmkjax.storage import read_lines


def photo(rng, size, sides):
    """Returns a picture with a drawn face of each side, in columns, and their points."""
    picture, faces = Image.new("RGB", size, tuple(rng.integers(0, 256, 3).tolist())), []
    room = np.array([size[0] // len(sides), size[1]])
    for column, side in enumerate(sides):
        image, points = draw_face(rng, min(side, 256))
        corner = rng.integers(0, room - side + 1) + np.array([column * room[0], 0])
        picture.paste(image.resize((side, side)), corner.tolist())
        faces.append((points + 0.5) * side / image.width - 0.5 + corner)
    return picture, np.array(faces)


def test_the_maps_of_least_loss_decode_to_their_face():
    face = jnp.array([[21.3, 40.6, 30.0], [jnp.nan] * 3])
    gradient = jax.jit(jax.grad(centres.centre_loss))
    maps = jnp.zeros((16, 16, 4))
    for rate in np.geomspace(0.5, 1e-3, 100):
        maps -= rate * jnp.sign(gradient(maps, face))
    scores, faces = map(np.asarray, centres.decode_centres(maps))
    np.testing.assert_allclose(faces[scores > 0.3], face[:1], atol=0.1)


@given(st.integers(20, 9000), st.integers(20, 9000), st.floats(0, 1), st.floats(0, 1))
def test_tiles_cover_a_photo_and_their_count_is_bounded(width, height, x, y):
    config = FinderModel(network=lmkjax.load_config().finder.network, smallest=0.03)
    windows = tiles.tile_windows((width, height), config)
    finest = windows[windows[:, 2] == windows[:, 2].min()]
    place = np.array([x * (width - 1), y * (height - 1)])
    assert (abs(finest[:, :2] - place) <= finest[:, 2:] / 2).all(axis=1).any()
    assert len(windows) < 64


@pytest.mark.parametrize(
    ("size", "sides"),
    [((200, 200), [200]), ((900, 500), [90, 280, 150]), ((6000, 4000), [300, 1400, 500, 700])],
    ids=["filled", "group", "24 megapixels"],
)
def test_the_bundled_model_finds_every_face(size, sides):
    picture, truth = photo(np.random.default_rng(1), size, sides)
    found = lmkjax.load().predict(picture)
    assert len(found) == len(truth)
    points = found.points[np.argsort(found.boxes[:, 0])]
    errors = np.linalg.norm(points - truth, axis=-1)[:, 36:].mean(axis=1)
    assert (errors < 0.06 * crops.square_round(truth)[:, 2]).all()


def test_a_photo_with_no_face_gives_an_empty_result(tmp_path):
    Image.radial_gradient("L").save(tmp_path / "none.png")
    assert lmkjax.load().predict(tmp_path / "none.png").points.shape == (0, 68, 2)
    tally = lmkjax.predict(tmp_path, out=tmp_path / "points.json")
    assert (tally.images, tally.faces, tally.skipped) == (1, 0, [])


def test_fit_on_whole_photos_trains_and_stores_a_finder(fitted, tiny, tmp_path):
    rng = np.random.default_rng(0)
    for name, count in {"labelled": 48, "unlabelled": 16}.items():
        (tmp_path / name).mkdir()
        for number in range(count):
            picture, [points] = photo(rng, (128, 128), [int(rng.integers(48, 72))])
            picture.save(tmp_path / name / f"{number}.png")
            if name == "labelled":
                write_points(tmp_path / name / f"{number}.pts", points)
    finder = lmkjax.load_config().finder.model_dump() | {"steps": 200, "batch_size": 8}
    finder["network"] |= {"input_size": 64, "widths": [16, 32]}
    changes = {"finder": finder, "runtime.checkpoint_every": 200, "runtime.log_every": 100}
    changes |= {"teacher.learning_rate": 0.002, "student.learning_rate": 0.002}
    folders = (tmp_path / "labelled", tmp_path / "unlabelled")
    result = lmkjax.fit(
        *folders, out=tmp_path / "run", init=fitted.model, config=tiny, overrides=changes
    )

    _, *rows = read_lines(tmp_path / "run" / "sift" / "pseudo_labels.jsonl")
    assert sum(row["verdict"] == "kept" for row in rows) >= 12
    model, hits = lmkjax.load(result.model), 0
    for _ in range(10):
        picture, truth = photo(rng, (128, 128), [60])
        hits += (
            np.linalg.norm(model.predict(picture).points[:1] - truth, axis=-1).mean(axis=1) < 5
        ).any()
    assert hits >= 8
