import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lmkjax
from lmkjax.cli import main
from lmkjax.pipelines import demo

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


def test_the_stages_chain_through_one_folder(run, drawn, tiny, tmp_path):
    out = ["--out", tmp_path]
    labels = ["--labels", drawn / "labelled", drawn / "test"]
    assert run("train-teacher", *labels, "--config", tiny, "--seed", 3, *out)[0] == 0
    _, printed, _ = run("sift", "--unlabeled", drawn / "unlabelled", *out, "--set", "sift.keep=.5")
    assert "Kept 40 of 80" in printed
    status, printed, _ = run("train-student", *out, "--set", "student.steps=7")
    assert status == 0
    assert "8 held-out faces" in printed
    training = lmkjax.load(tmp_path / "student").training
    assert (training["seed"], training["sift"]["keep"], training["student"]["steps"]) == (3, 0.5, 7)


def test_evaluate_scores_each_path_and_the_total(run, fitted, drawn):
    paths = [drawn / "test", drawn / "labelled"]
    status, printed, warned = run("evaluate", "--model", fitted.model, "--labels", *paths, "--json")
    scores = json.loads(printed)
    test, labelled = (scores["paths"][str(path)] for path in paths)
    assert (status, scores["total"]["faces"], scores["total"]["normaliser"]) == (0, 80, "pupils")
    assert scores["total"]["nme"] == pytest.approx((test["nme"] + 3 * labelled["nme"]) / 4)
    assert "training error" in warned
    assert f"{test['nme']:.2f}" in run("evaluate", "--model", fitted.model, "--labels", *paths)[1]


def test_predict_does_the_rest_and_fails_if_it_skips_an_image(run, fitted, drawn, tmp_path):
    shutil.copy(drawn / "test" / "face0000.jpg", tmp_path)
    (tmp_path / "broken.jpg").touch()
    status, _, warned = run(
        "predict", tmp_path, "--model", fitted.model, "--out", tmp_path / "p.csv"
    )
    assert status == 1
    assert "broken.jpg: empty" in warned
    assert len((tmp_path / "p.csv").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit --labels nowhere --out run", "nowhere: no such file or folder"),
        ("fit --labels x --out run --set teacher.stepz=1", "unknown key teacher.stepz"),
        ("fit --labels x --out run --config huge", "neither a file nor a preset"),
        ("fit --unlabelled x --out run", "x: no such file or folder"),
        ("fit --out run", "nothing to learn from"),
        ("train-twostep --out run", "give --labels or --source"),
        ("train-student --out run", "no such model file"),
        ("predict a.jpg --model m --out a.txt", ".json (COCO) or .csv"),
    ],
)
def test_an_error_is_one_line(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, _, error = run(*arguments.split())
    assert (status, error.count("\n")) == (1, 1)
    assert message in error
    assert not list(tmp_path.iterdir())


def test_the_demo_leaves_a_run_and_prints_both_errors(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "FACES", dict.fromkeys(demo.FACES, 8))
    small = ["network.input_size=48", "network.widths=[16, 32]", "optimiser.batch_size=8"]
    status, printed, _ = run("demo", "--set", *small, "teacher.steps=10", "student.steps=10")
    assert status == 0
    for stage in ("teacher", "student"):
        score = lmkjax.evaluate(f"lmkjax-demo/{stage}", "lmkjax-demo/drawn-faces/test").total
        assert [stage, "8", f"{score.nme:.2f}"] in [x.split()[:3] for x in printed.splitlines()]
    assert "Report: lmkjax-demo/report.html" in printed


@pytest.mark.parametrize("script", ["train_teacher", "sift", "train_student", "train_twostep"])
def test_each_script_is_its_command_and_help_starts_no_jax(script):
    command = [sys.executable, "-X", "importtime", ROOT / "bin" / f"{script}.py", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"lmkjax {script.replace('_', '-')}" in done.stdout
    assert " jax\n" not in done.stderr
