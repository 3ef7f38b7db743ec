import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import onnx
import onnxruntime
import pytest

import lmkjax
from lmkjax.cli import main
from lmkjax.core import naming
from lmkjax.core.schemes import IBUG_68, numbered
from lmkjax.data.drawn import draw_face
from lmkjax.inference.forward import network_for, variable_shapes


def drawn_crops(count, size):
    return np.stack([draw_face(np.random.default_rng(seed), size)[0] for seed in range(count)])


def assert_exports(model, path):
    onnx.checker.check_model(lmkjax.export(model, out=path), full_check=True)
    session = onnxruntime.InferenceSession(path)
    for count in (1, 3):
        crops = drawn_crops(count, model.config.network.input_size)
        points, confidence = session.run(None, {"crops": crops})
        expected = model.run(list(crops))
        np.testing.assert_allclose(points, expected.points, atol=0.01)
        np.testing.assert_allclose(confidence, expected.confidence, atol=0.001)
    return session.get_modelmeta().custom_metadata_map


def test_the_bundled_model_gives_the_same_points_and_carries_its_rule(tmp_path):
    metadata = assert_exports(lmkjax.load(), tmp_path / "a.onnx")
    assert [metadata[key] for key in ("input_size", "boxes", "margin")] == ["128", "points", "1.25"]
    assert tuple(json.loads(metadata["points"])) == IBUG_68.points
    assert "non-commercial" in metadata["terms"]


@pytest.mark.parametrize(
    ("kind", "scheme", "changes"),
    [
        ("model", numbered(1), {"network.layers": "resnet18"}),
        (
            "model",
            numbered(4),
            {"network": {"layers": "paper", "stacks": 2}, "heatmap.subpixel": 0},
        ),
        ("twostep_model", naming.named(["left_eye", "right_eye", "nose"]), {}),
    ],
)
def test_every_kind_of_network_exports(model, tiny, tmp_path, kind, scheme, changes):
    config, rng = getattr(lmkjax.load_config(tiny, changes), kind), np.random.default_rng(0)

    def random(path, leaf):
        drawn = rng.normal(0, 1, leaf.shape) / np.sqrt(np.prod(leaf.shape[:-1]))
        return np.float32(
            drawn if leaf.ndim > 1 else drawn / 9 + (path[-1].key in ("var", "scale"))
        )

    variables = jax.tree.map_with_path(random, variable_shapes(network_for(config, len(scheme))))
    other = replace(model, variables=variables, scheme=scheme, config=config)
    assert assert_exports(other, tmp_path / "a.onnx")["input_size"] in ("32", "48")


def test_the_manuals_example_needs_no_jax_and_agrees_with_the_library(tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "export.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert main(["export", "--out", str(tmp_path / "faces.onnx")]) == 0
    image, _ = draw_face(np.random.default_rng(1), 200)
    image.save(tmp_path / "face.png")
    check = "import sys; assert 'jax' not in sys.modules; np.save('found', [points, points])"
    check += "; np.save('box', np.concatenate([centre - side / 2.5, centre + side / 2.5]))"
    subprocess.run([sys.executable, "-c", f"{example}\n{check}"], cwd=tmp_path, check=True)
    expected = lmkjax.load().predict(image, np.load(tmp_path / "box.npy")).points[0]
    assert np.linalg.norm(np.load(tmp_path / "found.npy")[0] - expected, axis=-1).mean() < 0.5
