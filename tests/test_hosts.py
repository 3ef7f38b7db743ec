"""Two processes on loopback do what one does, and carry on after one is killed."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import jax
import numpy as np
import pytest

import lmkjax
from lmkjax.storage import read_lines

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="each needs a device")


@contextmanager
def two_processes(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", "lmkjax", *arguments, "--coordinator", address]
    one_device = os.environ | {"XLA_FLAGS": ""}
    processes = [
        subprocess.Popen([*command, "--processes", "2", "--process-id", index], env=one_device)
        for index in "01"
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_two_processes_resume_and_match_one(drawn, tiny, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    lmkjax.fit(drawn / "labelled", drawn / "unlabelled", out=one, config=tiny)
    fit = ["fit", "--labels", drawn / "labelled", "--unlabelled", drawn / "unlabelled"]
    fit += ["--config", tiny, "--out", two]
    with two_processes(*fit) as (first, second):
        while not (two / "teacher" / "checkpoints" / "10").exists():
            assert first.poll() is None
            time.sleep(0.005)
        second.kill()
    assert not (two / "model.safetensors").exists()
    with two_processes(*fit) as processes:
        assert [process.wait(300) for process in processes] == [0, 0]

    for stage in ("teacher", "student"):
        ours, theirs = (list(read_lines(run / stage / "metrics.jsonl")) for run in (one, two))
        assert [line["step"] for line in theirs] == [5, 10, 15, 20]
        np.testing.assert_allclose(*([x["loss"] for x in each] for each in (ours, theirs)), 1e-3)
    ours, theirs = (
        list(read_lines(run / "sift" / "pseudo_labels.jsonl"))[1:] for run in (one, two)
    )
    assert [row["image"] for row in ours] == [row["image"] for row in theirs]
    gaps = np.subtract(*([row["points"] for row in each] for each in (ours, theirs)))
    assert np.median(abs(gaps)) < 0.05
