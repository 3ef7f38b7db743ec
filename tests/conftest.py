import os
from pathlib import Path

import chex
import jax
import pytest
from hypothesis import settings

import lmkjax
from lmkjax.data.drawn import write_faces

chex.set_n_cpu_devices(2)
# A GPU is shared with the tests' subprocesses, and must repeat a run exactly.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_FLAGS"] += " --xla_gpu_deterministic_ops=true"
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Lets the tests and their subprocesses share what they compile."""
    folder = str(tmp_path_factory.mktemp("compiled"))
    jax.config.update("jax_compilation_cache_dir", folder)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder


@pytest.fixture(scope="session")
def tiny():
    """The file of a config that trains in seconds."""
    return Path(__file__).with_name("tiny.yaml")


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A folder with `labelled`, `unlabelled` and `test` faces."""
    folder = tmp_path_factory.mktemp("drawn")
    for seed, (name, count) in enumerate({"labelled": 60, "unlabelled": 80, "test": 20}.items()):
        write_faces(folder / name, count, seed, labelled=name != "unlabelled", size=64)
    return folder


@pytest.fixture(scope="session")
def fitted(drawn, tiny, tmp_path_factory):
    """The result of a run that has learnt the drawn faces. Tests must not change its folder."""
    out = tmp_path_factory.mktemp("fitted")
    steps = {"teacher.steps": 400, "student.steps": 400, "runtime.checkpoint_every": 200}
    return lmkjax.fit(
        drawn / "labelled", drawn / "unlabelled", out=out, config=tiny, overrides=steps
    )


@pytest.fixture(scope="session")
def model(fitted):
    return lmkjax.load(fitted.model)
