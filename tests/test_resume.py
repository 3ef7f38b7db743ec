"""A run that is stopped, killed or fails loses nothing, and ends as an unbroken one does."""

import errno
import os
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest

import lmkjax
from lmkjax import LmkjaxError, load_config
from lmkjax.pipelines import sift
from lmkjax.storage import atomic_write, read_lines
from lmkjax.training.checkpoints import Checkpoints
from lmkjax.training.loop import Task, train


@pytest.fixture(scope="module")
def fit(drawn, tiny):
    return lambda out: lmkjax.fit(drawn / "labelled", drawn / "unlabelled", out=out, config=tiny)


@pytest.fixture(scope="module")
def unbroken(fit, tmp_path_factory):
    return outcome(fit(tmp_path_factory.mktemp("unbroken")).model.parent)


def outcome(run):
    stages = [run / "teacher", run / "student"]
    return {
        "models": [(folder / "model.safetensors").read_bytes() for folder in [run, *stages]],
        "losses": [
            [(x["step"], x["loss"]) for x in read_lines(s / "metrics.jsonl")] for s in stages
        ],
        "pseudo-labels": (run / "sift" / "pseudo_labels.jsonl").read_text(),
    }


def interrupt(monkeypatch, owner, name, call):
    """Makes the given call of a function raise in its place, as Ctrl-C would."""
    original, calls = getattr(owner, name), []

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == call:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, interrupted)
    return calls


@pytest.mark.parametrize("call", [2, 4], ids=["teacher", "student"])
def test_10_and_10_steps_equal_20(fit, unbroken, tmp_path, monkeypatch, call):
    saves = interrupt(monkeypatch, Checkpoints, "save", call)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path)
    fit(tmp_path)
    assert [step for _, step, _ in saves[call - 2 : call + 1]] == [10, 20, 20]
    assert outcome(tmp_path) == unbroken


def test_a_sift_carries_on_after_a_torn_line(fit, unbroken, tmp_path, monkeypatch):
    chunks = interrupt(monkeypatch, sift, "_score", 2)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path)
    with (tmp_path / "sift" / "scores.partial.jsonl").open("a") as journal:
        journal.write('[{"image": "cut sh')
    fit(tmp_path)
    assert [first for _, _, first, _ in chunks] == [0, 64, 64]
    assert outcome(tmp_path) == unbroken


def test_a_killed_process_loses_nothing(fit, unbroken, drawn, tiny, tmp_path):
    command = [sys.executable, "-m", "lmkjax", "fit", "--config", tiny, "--out", tmp_path]
    command += ["--labels", drawn / "labelled", "--unlabelled", drawn / "unlabelled"]
    with subprocess.Popen(command, env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}) as process:
        while not (tmp_path / "teacher" / "checkpoints" / "10").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "model.safetensors").exists()
    fit(tmp_path)
    assert outcome(tmp_path) == unbroken


def test_the_stages_one_by_one_equal_fit(unbroken, drawn, tiny, tmp_path):
    lmkjax.train_teacher(drawn / "labelled", out=tmp_path, config=tiny)
    lmkjax.sift(drawn / "unlabelled", out=tmp_path)
    lmkjax.train_student(out=tmp_path)
    assert outcome(tmp_path) == unbroken


def adding_step(state, batch, amount):
    return {"sum": state["sum"] + amount}, {"loss": jnp.float32(amount)}


def adding_task(amounts):
    def inputs(step):
        return np.zeros(2), np.float32(amounts[step])

    return Task("teacher", adding_step, len(amounts), 2, inputs, lambda state: {})


def test_a_nan_loss_stops_the_run_and_spares_the_checkpoint(tiny, tmp_path):
    initial = {"sum": np.zeros(1, np.float32)}
    with pytest.raises(LmkjaxError, match=r"NaN .* by step 15"):
        train(adding_task([1] * 12 + [np.nan] * 8), initial, tmp_path, load_config(tiny).runtime)
    step, state = Checkpoints(tmp_path / "checkpoints").restore(initial)
    assert (step, state["sum"].item()) == (10, 10)


def test_a_full_disk_spares_the_checkpoint_before(tmp_path, monkeypatch):
    checkpoints, state = Checkpoints(tmp_path), {"sum": np.ones(1)}
    checkpoints.save(1, state)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    with pytest.raises(LmkjaxError, match="the disk is full"):
        checkpoints.save(2, state)
    assert checkpoints.restore(state)[0] == 1


def test_a_full_disk_spares_the_file_before(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "model"
    path.write_text("good")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(LmkjaxError, match=r"model: .*No space left"), atomic_write(path) as file:
        file.write("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["good"]
