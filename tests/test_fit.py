import json
import logging
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import lmkjax
from lmkjax import LmkjaxError
from lmkjax.data.formats.pts import write_points
from lmkjax.data.labels import read_labels
from lmkjax.data.pseudo_labels import PseudoLabels
from lmkjax.pipelines import sift
from lmkjax.pipelines.delivery import choose
from lmkjax.pipelines.run import Run

STEPS = {"teacher.steps": 400, "student.steps": 400, "runtime.checkpoint_every": 200}


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


@pytest.fixture
def with_teacher(fitted, tmp_path):
    """A new run that holds the fitted run's teacher."""
    shutil.copytree(fitted.model.parent / "teacher", tmp_path / "run" / "teacher")
    return Run(tmp_path / "run")


def test_fit_learns_and_delivers_the_better_model(fitted, drawn):
    run, scores = fitted.model.parent, fitted.scores
    assert scores[fitted.delivered].nme == min(scores["teacher"].nme, scores["student"].nme)
    assert scores["teacher"].faces == 6
    assert fitted.model.read_bytes() == (run / fitted.delivered / "model.safetensors").read_bytes()
    unseen = lmkjax.evaluate(fitted.model, drawn / "test")
    assert unseen.total.nme < scores["mean shape"].nme / 3
    assert unseen.trained_on == 0
    assert lmkjax.evaluate(fitted.model, drawn / "labelled").trained_on == 54


def test_a_worse_student_is_not_delivered(fitted):
    teacher = fitted.scores["teacher"]
    scores = {"teacher": teacher, "student": replace(teacher, nme=teacher.nme + 0.1)}
    delivered, verdict = choose(["teacher", "student"], scores)
    assert delivered == "teacher"
    assert verdict.startswith("Delivered the teacher")


def test_the_report_is_self_contained_and_leads_with_the_verdict(fitted):
    page = fitted.report.read_text()
    assert page.index(fitted.verdict) < page.index("<img")
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_a_finished_run_or_another_config_overwrites_nothing(fitted, drawn, tiny, caplog):
    out, data = fitted.model.parent, (drawn / "labelled", drawn / "unlabelled")
    before = snapshot(out)
    with caplog.at_level(logging.INFO):
        assert lmkjax.fit(*data, out=out, config=tiny, overrides=STEPS) == fitted
    assert "is finished already" in caplog.text
    for paths, changes, message in [
        (data, {"student.steps": 5}, "student.steps = 400, not 5"),
        (data, {"teacher.steps": 5}, "teacher.steps = 400, not 5"),
        ((drawn / "test", data[1]), {}, "other labels"),
        ((data[0], drawn / "test"), {}, "other unlabelled images"),
    ]:
        with pytest.raises(LmkjaxError, match=message):
            lmkjax.fit(*paths, out=out, config=tiny, overrides=STEPS | changes)
    with pytest.raises(LmkjaxError, match="has a student"):
        lmkjax.sift(out=out, overrides={"sift.keep": 0.1})
    assert snapshot(out) == before


def test_a_model_of_the_users_own_and_a_run_in_use_are_left_alone(drawn, tiny, tmp_path):
    with Run(tmp_path).locked(), pytest.raises(LmkjaxError, match="another lmkjax"):
        lmkjax.fit(drawn / "test", out=tmp_path, config=tiny)
    (tmp_path / "model.safetensors").write_text("mine")
    with pytest.raises(LmkjaxError, match="would be overwritten"):
        lmkjax.fit(drawn / "test", out=tmp_path, config=tiny)


def test_three_images_of_four_points_with_gaps_train_and_claim_no_accuracy(drawn, tiny, tmp_path):
    for index, face in enumerate(read_labels(drawn / "test")[:3]):
        points = face.points[[2, 8, 30, 45]]
        points[index] = np.nan
        shutil.copy(face.image, tmp_path / f"{index}.jpg")
        write_points(tmp_path / f"{index}.pts", points)
    result = lmkjax.fit(tmp_path, drawn / "test", out=tmp_path / "run", config=tiny, boxes="whole")
    assert (result.delivered, result.scores) == ("student", {})
    assert "too few labels" in result.verdict
    assert "NME " not in result.report.read_text()
    assert lmkjax.evaluate(result.model, tmp_path).total.normaliser == "diagonal"
    with pytest.raises(LmkjaxError, match=r"numbered \(4 points\).*ibug68 \(68 points\)"):
        lmkjax.evaluate(result.model, drawn / "test")


def test_every_broken_labelled_image_is_listed_before_training(drawn, tiny, tmp_path):
    labels = shutil.copytree(drawn / "test", tmp_path / "labels")
    (labels / "face0001.jpg").write_bytes(b"")
    (labels / "face0002.jpg").write_bytes((labels / "face0000.jpg").read_bytes()[:800])
    write_points(labels / "face0003.pts", read_labels(labels / "face0003.pts")[0].points + 500)
    with pytest.raises(LmkjaxError, match=r"(?s)3 of .*0001.*empty.*0002.*0003.*outside"):
        lmkjax.fit(labels, out=tmp_path / "run", config=tiny)
    assert not (tmp_path / "run").exists()


def test_a_pool_with_no_readable_image_is_refused_before_training(drawn, tiny, tmp_path):
    (tmp_path / "a.jpg").touch()
    with pytest.raises(LmkjaxError, match=r"none of the unlabelled .*a\.jpg: empty"):
        lmkjax.fit(drawn / "test", tmp_path, out=tmp_path / "run", config=tiny)


def test_validation_is_kept_apart_from_training_and_from_the_pool(drawn, tiny, tmp_path, caplog):
    val = shutil.copytree(drawn / "test", tmp_path / "val")
    for suffix in (".jpg", ".pts"):
        shutil.copy(drawn / "labelled" / f"face0007{suffix}", val / f"leak{suffix}")
        (val / f"face0000{suffix}").rename(val / f"<b>{suffix}")
    with caplog.at_level(logging.INFO):
        result = lmkjax.fit(
            drawn / "labelled",
            drawn / "test",
            val=val,
            out=tmp_path / "run",
            config=tiny,
            overrides={"sift.keep": 1, "terms": "<b>mine</b>"},
        )
    assert result.scores["teacher"].faces == 20
    assert "leak.pts" in caplog.text
    assert "Left out 20 unlabelled images" in caplog.text
    assert "<b>" not in result.report.read_text()


def test_a_model_started_from_another_inherits_its_weights_and_terms(model, drawn, tiny, tmp_path):
    lmkjax.save(replace(model, terms="Research only."), tmp_path / "start.safetensors")
    result = lmkjax.fit(
        drawn / "test",
        out=tmp_path / "run",
        config=tiny,
        init=tmp_path / "start.safetensors",
        overrides={"terms": "Mine.", "teacher.learning_rate": 1e-4},
    )
    assert result.delivered == "teacher"
    assert lmkjax.load(result.model).terms == "Research only. Mine."
    assert lmkjax.evaluate(result.model, drawn / "labelled").total.nme < 15


def test_the_sift_labels_faces_and_rejects_what_is_none(with_teacher, drawn, tmp_path, caplog):
    pool = shutil.copytree(drawn / "test", tmp_path / "pool")
    Image.new("RGB", (64, 64), "grey").save(pool / "x-blank.png")
    Image.new("RGB", (1, 1)).save(pool / "y-dot.png")
    (pool / "z-broken.jpg").touch()
    settings = {"sift.keep": 1, "sift.min_peak": lmkjax.load_config().sift.min_peak}
    labels = lmkjax.sift(pool, out=with_teacher.folder, overrides=settings)
    assert labels.verdicts[20:].tolist() == ["no face", "no face", "unreadable"]
    assert labels.kept.sum() >= 18
    assert "z-broken.jpg" in caplog.text
    truth = np.stack([face.points for face in read_labels(pool)])
    for view in ("points", "second_points"):
        points = np.array([row[view] for row in list(labels.rows())[:20]])
        assert np.median(np.linalg.norm(points - truth, axis=-1)) < 1.5


def test_other_thresholds_need_no_network(with_teacher, drawn, tmp_path, monkeypatch):
    first = lmkjax.sift(drawn / "unlabelled", out=with_teacher.folder)
    monkeypatch.delattr(sift, "two_views")
    second = lmkjax.sift(out=with_teacher.folder, overrides={"sift.keep": 0.25})
    assert PseudoLabels.read(with_teacher.pseudo_labels).kept.sum() == second.kept.sum() == 20
    np.testing.assert_array_equal(first.distance, second.distance)

    changes = {"sift.keep": 0.5, "student.steps": 5}
    lmkjax.train_student(from_run=with_teacher.folder, out=tmp_path / "other", overrides=changes)
    assert "<th>kept</th><td>40</td>" in (tmp_path / "other" / "report.html").read_text()


def test_pseudo_labels_that_are_cut_short_or_too_new_are_refused(fitted, tmp_path):
    header, *rows = Run(fitted.model.parent).pseudo_labels.read_text().splitlines(keepends=True)
    path = tmp_path / "labels.jsonl"
    path.write_text(header + "".join(rows[:10]))
    with pytest.raises(LmkjaxError, match="has 10 of its 80 images"):
        PseudoLabels.read(path)
    path.write_text(json.dumps(json.loads(header) | {"format_version": 99}))
    with pytest.raises(LmkjaxError, match="version 99"):
        PseudoLabels.read(path)
