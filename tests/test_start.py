"""What `--init` names. The ImageNet weights here are random ones in timm's layout."""

import json
import logging
import shutil

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

import lmkjax
from lmkjax import LmkjaxError, load_config
from lmkjax.inference import pretrained
from lmkjax.pipelines.start import Start

RESNET = {"network.layers": "auto", "teacher.steps": 10}


@pytest.fixture(scope="module")
def timm(tmp_path_factory):
    """A folder with the first two stages of a ResNet-18, named and shaped as in PyTorch."""
    rng, tensors = np.random.default_rng(0), {}

    def layer(convolution, norm, *shape):
        tensors[f"{convolution}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        for name in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{name}"] = rng.uniform(0.5, 1, shape[0])

    layer("conv1", "bn1", 64, 3, 7, 7)
    layer("layer2.0.downsample.0", "layer2.0.downsample.1", 128, 64, 1, 1)
    for block, inputs, width in [
        ("1.0", 64, 64),
        ("1.1", 64, 64),
        ("2.0", 64, 128),
        ("2.1", 128, 128),
    ]:
        layer(f"layer{block}.conv1", f"layer{block}.bn1", width, inputs, 3, 3)
        layer(f"layer{block}.conv2", f"layer{block}.bn2", width, width, 3, 3)
    folder = tmp_path_factory.mktemp("timm")
    tensors = {name: np.float32(tensor) for name, tensor in tensors.items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return folder


@pytest.fixture
def offline(monkeypatch):
    def download(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", download)


def test_an_imagenet_teacher_teaches_a_student_of_another_size(timm, drawn, tiny, tmp_path):
    small = load_config(tiny).network.model_dump()
    changes = RESNET | {"network.input_size": 32, "student.network": small}
    data, start = (drawn / "labelled", drawn / "unlabelled"), f"imagenet:{timm}"
    result = lmkjax.fit(*data, out=tmp_path, config=tiny, init=start, overrides=changes)
    teacher, student = (lmkjax.load(tmp_path / stage) for stage in ("teacher", "student"))
    assert (teacher.config.network.layers, teacher.config.network.input_size) == ("resnet18", 32)
    assert student.config.network.model_dump() == small
    assert result.terms == student.terms == pretrained.TERMS
    # The teacher is scored on the student's crops, and at its own size comes out the same.
    own = json.loads((tmp_path / "teacher" / "metrics.jsonl").read_text().splitlines()[-1])
    assert result.scores["teacher"].nme == pytest.approx(own["val_nme"], rel=0.25)

    given = safetensors.numpy.load_file(timm / "model.safetensors")
    fixed, learnt = (teacher.variables[name]["resnet"]["encoder"] for name in ("fixed", "params"))
    gain = given["bn1.weight"] / np.sqrt(given["bn1.running_var"] + 1e-5)
    stem = (given["conv1.weight"] * gain[:, None, None, None]).transpose(2, 3, 1, 0)
    np.testing.assert_allclose(fixed["stem"]["kernel"], stem, atol=1e-5)
    before = given["layer2.0.conv1.weight"].transpose(2, 3, 1, 0).ravel()
    assert 0.8 < np.corrcoef(before, learnt["layer2.0"]["conv1"]["kernel"].ravel())[0, 1] < 0.9999
    assert lmkjax.fit(*data, out=tmp_path, config=tiny, init=start, overrides=changes) == result


def test_offline_the_error_names_the_other_choices(offline, drawn, tmp_path):
    with pytest.raises(LmkjaxError, match=r"cannot download .*faces.*none.*MODEL.*imagenet:FOLDER"):
        lmkjax.fit(drawn / "test", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_weights_that_are_missing_or_of_another_network_are_named(timm, tmp_path):
    shapes = {"params": {"resnet": {"encoder": {}}}}
    shapes["params"]["resnet"]["encoder"]["layer3.0"] = {"bn1": {"scale": np.ones(256)}}
    with pytest.raises(LmkjaxError, match=r"model\.safetensors: not timm's .*layer3\.0\.bn1"):
        pretrained.with_encoder(shapes, pretrained.imagenet_weights(timm))
    with pytest.raises(LmkjaxError, match=r"model\.safetensors: cannot read"):
        pretrained.with_encoder(shapes, pretrained.imagenet_weights(tmp_path))


@pytest.mark.parametrize(
    ("preset", "labelled", "name", "layers"),
    [
        ("default", True, "imagenet", "resnet18"),
        ("no-labels", False, "faces", "light"),
        ("paper", True, "none", "paper"),
        ("demo", True, "none", "light"),
    ],
)
def test_the_start_that_is_left_out(monkeypatch, preset, labelled, name, layers):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: "cached")
    start = Start.of(None, load_config(preset), labelled)
    assert (start.name, start.fitted(load_config(preset)).network.layers) == (name, layers)


@pytest.mark.parametrize(
    ("init", "preset", "message"),
    [
        ("other", "default", "--init other: no such model"),
        ("imagenet:folder", "paper", "does not fit network.layers = paper"),
        ("none", "faces", "does not fit network.layers = resnet18"),
        ("faces", "demo", "--init faces has the network"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(init, preset, message):
    with pytest.raises(LmkjaxError, match=message):
        Start.of(init, load_config(preset), True).fitted(load_config(preset))


def test_a_model_from_faces_inherits_its_terms_and_says_so(offline, drawn, tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        teacher = lmkjax.train_teacher(unlabelled=drawn / "test", out=tmp_path)
    assert "non-commercial" in caplog.text
    assert lmkjax.load(tmp_path / "teacher").terms == teacher.terms == lmkjax.load().terms


def test_a_run_of_another_release_keeps_the_defaults_it_began_with(fitted, drawn, tmp_path):
    run = shutil.copytree(fitted.model.parent, tmp_path / "run")
    arguments = {"labels": drawn / "labelled", "unlabelled": drawn / "unlabelled", "out": run}
    with pytest.raises(LmkjaxError, match="Nothing was overwritten"):
        lmkjax.fit(**arguments, init="none")
    for path in run.rglob("recipe.json"):
        record = json.loads(path.read_text())
        del record["release"]
        for section, newer in [("augment", "tumble"), ("student", "rounds")]:
            record["recipe"].get(section, {}).pop(newer, None)
        path.write_text(json.dumps(record))
    (run / "student" / "model.safetensors").unlink()
    assert lmkjax.fit(**arguments).scores == fitted.scores
    assert (
        lmkjax.load(run / "student").digest == lmkjax.load(fitted.model.parent / "student").digest
    )
