"""Taking an hourglass to other points and other faces."""

import logging
import shutil

import jax
import numpy as np
import pytest

import lmkjax
from lmkjax import LmkjaxError, devices, load_config
from lmkjax.core import naming
from lmkjax.core.schemes import CAT_9, IBUG_68, numbered
from lmkjax.data.batches import Batch
from lmkjax.data.labels import read_labels
from lmkjax.data.pseudo_labels import PseudoLabels
from lmkjax.inference.forward import network_for, variable_shapes
from lmkjax.inference.model import Model
from lmkjax.inference.transfer import with_scheme
from lmkjax.pipelines.labelled import LabelFiles, prepare
from lmkjax.pipelines.settings import fitting_preset
from lmkjax.storage import read_lines
from lmkjax.training.checkpoints import Checkpoints
from lmkjax.training.reconstruction import ReconstructingStep
from lmkjax.training.steps import Controls, HeatmapStep

POINTS = ["right_eye", "left_eye", "nose"]
ROUNDS = {
    "student.rounds": 3,
    "sift.keep": 0.9,
    "teacher.learning_rate": 0.003,
    "teacher.steps": 80,
}


@pytest.fixture(scope="module")
def cats(drawn, tmp_path_factory):
    """Ten drawn faces as `.cat` files, with brows for ears."""
    folder = tmp_path_factory.mktemp("cats")
    for face in read_labels(drawn / "labelled")[:10]:
        eyes = [face.points[36:42].mean(axis=0), face.points[42:48].mean(axis=0)]
        points = np.array([*eyes, *face.points[[30, 17, 19, 21, 22, 24, 26]]])
        shutil.copy(face.image, folder)
        (folder / f"{face.image.name}.cat").write_text(f"9 {' '.join(map(str, points.ravel()))}")
    return folder


def test_another_scheme_keeps_the_maps_that_it_can_name(model):
    images = np.float32(np.random.default_rng(0).random((1, 48, 48, 3)))
    old, new = (
        np.asarray(jax.jit(network_for(m.config, len(m.scheme)).apply)(m.variables, images))
        for m in (model, with_scheme(model, CAT_9))
    )
    np.testing.assert_allclose(new[..., 0], old[..., 36:42].mean(axis=-1), atol=1e-5)
    np.testing.assert_allclose(new[..., [2, 9]], old[..., [30, 68]], atol=1e-5)
    assert not new[..., 3:9].any()


@pytest.mark.parametrize("layers", ["light", "paper"])
def test_reordering_the_points_of_a_stacked_network_only_reorders_its_maps(tiny, layers):
    network = {"input_size": 16, "stacks": 2, "layers": layers}
    config, rng = load_config(tiny, {"network": network}).model, np.random.default_rng(0)
    variables = jax.tree.map(
        lambda x: np.float32(rng.normal(0, 0.05, x.shape) + (x.ndim == 1)),
        variable_shapes(network_for(config, 3)),
    )
    old = Model(variables, naming.named("abc"), config, np.zeros((3, 2)))
    new = with_scheme(old, naming.named("cab"))
    images, apply = np.float32(rng.random((1, 16, 16, 3))), jax.jit(network_for(config, 3).apply)
    expected = apply(old.variables, images)[..., [2, 0, 1, 3]]
    np.testing.assert_allclose(apply(new.variables, images), expected, rtol=1e-3, atol=1e-3)


def test_the_source_is_framed_like_the_labels_and_lacks_their_other_points(cats, drawn, tiny):
    data = prepare(LabelFiles.read(cats, None, drawn / "test"), load_config(tiny), None, drawn)
    target = np.mean([crop.points[:3] for crop in data.training], axis=0)
    for crop in data.source:
        assert np.isnan(crop.points[3:]).all()
        np.testing.assert_allclose(crop.points[:3].mean(axis=0), target.mean(axis=0), atol=1e-3)
        assert crop.points[:3].var(axis=0).sum() == pytest.approx(target.var(axis=0).sum(), 1e-3)


def test_the_preset_follows_what_there_is_to_adapt(cats, drawn, model):
    for name, labels, source, start in [
        ("default", cats, None, None),
        ("default", drawn / "test", None, model),
        ("adapt", cats, None, model),
        ("adapt", cats, drawn / "test", None),
        ("no-labels", None, None, model),
        ("no-labels", None, drawn / "test", None),
    ]:
        assert fitting_preset(LabelFiles.read(labels, None, source), start) == name


def test_reconstruction_changes_the_way_down_alone(model, tiny):
    step = ReconstructingStep(HeatmapStep.of(load_config(tiny), IBUG_68), 1.0)
    canvases = np.random.default_rng(0).integers(0, 256, (1, 2, 72, 72, 3), np.uint8)
    batch = Batch(canvases, np.full((1, 2, 68, 2), np.nan, np.float32), np.arange(2)[None])
    state = jax.jit(step.initial_state)(model.variables)
    half = jax.vmap(step.reconstruct, (None, 0, None), None, axis_name=devices.AXIS)
    after, _ = jax.jit(half)(state, batch, Controls(np.zeros(1, int), 0.01))
    moved = jax.tree.map(lambda a, b: bool((a != b).any()), state, after)
    params = moved.hourglass.variables["params"]
    assert all(jax.tree.leaves([params["Stem_0"], params["Hourglass_0"]["LightBlock_2"]]))
    assert all(jax.tree.leaves(moved.decoder))
    way_up = [params["Hourglass_0"]["LightBlock_3"], params["Dense_0"]]
    assert not any(jax.tree.leaves([way_up, moved.hourglass.variables["batch_stats"]]))


@pytest.fixture(scope="module")
def adapt(cats, drawn, fitted, tiny):
    def adapt(out, function=lmkjax.fit):
        return function(
            cats, drawn / "unlabelled", out=out, init=fitted.model, config=tiny, overrides=ROUNDS
        )

    return adapt


@pytest.fixture(scope="module")
def adapted(adapt, tmp_path_factory):
    return adapt(tmp_path_factory.mktemp("adapted"))


def test_ten_labels_and_three_rounds_teach_a_model_new_points(adapted, drawn):
    run = adapted.model.parent
    assert lmkjax.load(run).scheme == CAT_9
    stages = {"teacher", "sift", "student-1", "sift-2", "student-2", "sift-3", "student"}
    assert {path.name for path in run.iterdir() if path.is_dir()} == stages
    last = PseudoLabels.read(run / "sift-3" / "pseudo_labels.jsonl")
    assert last.kept.sum() == 72
    row = next(last.rows())
    relabelled = lmkjax.load(run / "student-2").predict(row["image"]).points[0]
    np.testing.assert_allclose(row["points"], relabelled, atol=0.01)
    scores = lmkjax.evaluate(run, drawn / "test", POINTS)
    assert scores.total.precision.within_10 > 90


def test_rounds_resume_and_run_by_stages_to_the_same_model(
    adapt, adapted, drawn, tmp_path, monkeypatch
):
    adapt(tmp_path, lmkjax.train_teacher)
    lmkjax.sift(drawn / "unlabelled", out=tmp_path)
    save = Checkpoints.save

    def interrupted(self, step, state):
        if (self.folder.parent.name, step) == ("student-2", 20):
            monkeypatch.undo()
            raise KeyboardInterrupt
        save(self, step, state)

    monkeypatch.setattr(Checkpoints, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        lmkjax.train_student(out=tmp_path)
    with pytest.raises(LmkjaxError, match="more rounds"):
        lmkjax.train_student(out=tmp_path, overrides={"student.rounds": 1})
    assert lmkjax.train_student(out=tmp_path).model.read_bytes() == adapted.model.read_bytes()


def test_a_source_and_reconstruction_train_beside_the_labels(cats, drawn, tiny, tmp_path):
    settings = {"teacher.reconstruction_rate": 0.003, "teacher.steps": 40}
    arguments = {"out": tmp_path, "config": tiny, "overrides": settings}
    teacher = lmkjax.train_teacher(cats, drawn / "unlabelled", source=drawn / "test", **arguments)
    first, *_, last = read_lines(tmp_path / "teacher" / "metrics.jsonl")
    assert last["unlabelled_loss"] < first["unlabelled_loss"]
    assert last["loss"] < first["loss"]
    assert lmkjax.evaluate(teacher, drawn / "test", POINTS).trained_on == 20
    with pytest.raises(LmkjaxError, match="other source"):
        lmkjax.train_teacher(cats, drawn / "unlabelled", **arguments)
    with pytest.raises(LmkjaxError, match="needs --unlabelled"):
        lmkjax.train_teacher(cats, **arguments)


@pytest.mark.parametrize(("source", "points"), [(None, None), (None, POINTS), ("labelled", None)])
def test_with_no_labels_it_learns_the_sources_points(fitted, drawn, tiny, tmp_path, source, points):
    result = lmkjax.fit(
        unlabelled=drawn / "unlabelled",
        source=source and drawn / source,
        points=points,
        init=fitted.model,
        out=tmp_path,
        config=tiny,
        boxes="whole" if points else None,
        overrides={
            "teacher.learning_rate": 0.003,
            "student": {"learning_rate": 0.003, "steps": 80},
        },
    )
    assert result.delivered == "student"
    assert lmkjax.load(result.model).scheme.points == tuple(points or IBUG_68.points)
    scores = lmkjax.evaluate(result.model, drawn / "test")
    assert scores.total.nme < scores.mean_position.nme / 2


def test_with_no_labels_and_nothing_kept_it_says_so(fitted, drawn, tiny, tmp_path):
    arguments = {"init": fitted.model, "config": tiny, "overrides": {"sift.keep": 0}}
    with pytest.raises(LmkjaxError, match="no pseudo-label was kept"):
        lmkjax.fit(unlabelled=drawn / "test", out=tmp_path, **arguments)


def test_evaluate_scores_shared_points_by_name_and_names_schemes_that_differ(model, cats, caplog):
    with pytest.raises(LmkjaxError, match=r"ibug68 .* cat9 .* --points nose right_eye left_eye"):
        lmkjax.evaluate(model, cats)
    with caplog.at_level(logging.INFO):
        precision = lmkjax.evaluate(model, cats, POINTS).total.precision
    assert list(precision.by_point) == POINTS
    assert precision.within_10 > 90
    assert "Scoring right_eye, left_eye, nose" in caplog.text
    with pytest.raises(LmkjaxError, match=r"numbered .* cat9 .* share no names"):
        lmkjax.evaluate(with_scheme(model, numbered(9)), cats)
