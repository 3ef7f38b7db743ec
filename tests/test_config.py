import numpy as np
import pytest

from lmkjax import LmkjaxError, load_config
from lmkjax.presets import presets
from lmkjax.training.optimisers import averaging_rates, learning_rates

NETWORK = load_config().network.model_dump()


def test_the_presets_load():
    assert {name: load_config(name).network.stacks for name in presets()} == {
        "adapt": 1,
        "default": 1,
        "demo": 1,
        "faces": 1,
        "large": 2,
        "no-labels": 1,
        "paper": 4,
    }


def test_a_file_changes_its_base_and_overrides_change_the_file(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_bytes(b"\xef\xbb\xbfbase: paper\r\nseed: 3\r\nteacher:\r\n  learning_rate: 1e-3\r\n")
    config = load_config(file, {"seed": 4})
    assert (config.seed, config.teacher.learning_rate, config.teacher.epochs) == (4, 1e-3, 220)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("teacher.stepz", 1, "unknown key teacher.stepz"),
        ("nonsense.key", 1, "unknown key nonsense"),
        ("teacher.steps", 0, "teacher.steps = 0"),
        ("teacher.steps", True, "teacher.steps = True"),
        ("teacher.learning_rate", "fast", "teacher.learning_rate = 'fast'"),
        ("teacher.learning_rate", float("nan"), "teacher.learning_rate = nan"),
        ("teacher.step_limits", [9, 1], "step_limits must give the fewest"),
        ("sift.keep", 52, "sift.keep = 52"),
        ("network.input_size", 100, "input_size must divide by 32"),
        ("optimiser.name", "sgd", "optimiser.name = 'sgd'"),
        ("student.network", {**NETWORK, "layers": "resnet18"}, "it cannot be resnet18"),
    ],
)
def test_a_bad_setting_is_named(key, value, message):
    with pytest.raises(LmkjaxError, match=message):
        load_config(overrides={key: value})


@pytest.mark.parametrize(
    ("text", "message"), [("a: [", "not valid YAML"), ("- 1", "key: value"), ("base: x", "'x'")]
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(LmkjaxError, match=rf"bad\.yaml.*{message}"):
        load_config(tmp_path / "bad.yaml")


@pytest.mark.parametrize(("stage", "spans"), [("teacher", [80, 80, 60]), ("student", [30, 20, 30])])
def test_the_papers_schedules(stage, spans):
    rates = learning_rates(getattr(load_config("paper"), stage), faces=160, batch_size=16)
    np.testing.assert_allclose(rates, np.repeat([1e-4, 1e-5, 1e-6], np.multiply(spans, 10)), 1e-5)


def test_the_default_schedule_keeps_within_its_limits_and_dies_away():
    teacher = load_config().teacher
    few, many = (learning_rates(teacher, faces, 16) for faces in (3, 10**6))
    assert (len(few), len(many)) == teacher.step_limits
    assert few.max() == pytest.approx(teacher.learning_rate, rel=0.05)
    assert 0 < few[-1] < few[0] < few.max() / 10


def test_averaging_spans_a_share_of_the_steps_so_far():
    assert (averaging_rates(0.0, 100) == 1).all()
    np.testing.assert_allclose(averaging_rates(0.1, 100)[[0, 9, 49, 99]], [1, 1, 0.2, 0.1])
