"""Our side. A way is a `runtime.precision`, with `-bare` to leave out the input pipeline.

The way `onnx` is the exported model in onnxruntime.
"""

import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from workload import Contestant, Workload, canvases

import lmkjax
from lmkjax import devices
from lmkjax.cli.process import keep_freed_memory
from lmkjax.core.heatmaps import decode_best_cell
from lmkjax.core.schemes import IBUG_68, numbered
from lmkjax.core.sifting import chi_square_confidence, pair_distance
from lmkjax.data.batches import batch_source
from lmkjax.data.tiles import Scene
from lmkjax.inference.forward import CPU_BATCH, answer, network_for, variable_shapes
from lmkjax.pipelines.run import Run
from lmkjax.pipelines.sift import sift_stage
from lmkjax.presets import load_config
from lmkjax.training import loop
from lmkjax.training.steps import Controls, HeatmapStep
from lmkjax.training.twostep import Examples, TwoStep, initial_state

keep_freed_memory()


def count(tree: Any) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def random_model(config: lmkjax.Config) -> lmkjax.Model:
    rng = np.random.default_rng(0)

    def draw(path: Any, leaf: Any) -> np.ndarray:
        spread = np.prod(leaf.shape[:-1]) ** -0.5 / 2
        drawn = rng.normal(0, spread, leaf.shape) if leaf.ndim > 1 else np.zeros(leaf.shape)
        return (drawn + (path[-1].key in ("var", "scale"))).astype(np.float32)

    variables = jax.tree.map_with_path(draw, variable_shapes(network_for(config.model, 68)))
    return lmkjax.Model(variables, IBUG_68, config.model, np.zeros((68, 2), np.float32))


def inputs_of(batches: Callable[[int], Any]) -> Callable[[int], tuple[Any, Controls]]:
    rate = np.float32(1e-4)
    return lambda step: (batches(step), Controls(np.array([0, step], np.int32), rate, rate))


def random_batches(size: int, points: int, batch_size: int) -> Callable[[int], Any]:
    return batch_source([(list(map(Scene, *canvases(size, points))), batch_size)], [0])


def training(task: loop.Task, initial: Any, way: str, weights: int) -> Contestant:
    state = devices.replicate(
        jax.tree.map(np.array, initial), devices.device_count(task.batch_size)
    )
    if way.endswith("-bare"):
        resident = devices.replicate(task.stacked_inputs(range(task.scan))[1], 1)

        class Bare(loop.Task):
            def stacked_inputs(self, steps: range) -> Any:
                return steps, resident

        task = Bare(**vars(task))

    def run() -> None:
        nonlocal state
        [(_, state, metrics)] = deque(loop.take_steps(task, state, range(task.steps)), maxlen=1)
        assert np.isfinite(metrics["loss"]).all()

    return Contestant(run, task.steps * task.batch_size, weights)


def hourglass(work: Workload, way: str) -> Contestant:
    config = load_config(work.config, {"runtime.precision": way.removesuffix("-bare")})
    step, size = HeatmapStep.of(config, IBUG_68), config.optimiser.batch_size
    inputs = inputs_of(random_batches(config.network.input_size, 68, size))
    task = loop.Task("teacher", step, work.items // size, size, inputs, dict)
    variables = random_model(config).variables
    return training(task, jax.jit(step.initial_state)(variables), way, count(variables["params"]))


def twostep(work: Workload, way: str) -> Contestant:
    config = work.config.twostep
    step, size = TwoStep(numbered(3), config, way.removesuffix("-bare")), config.batch_size
    batches = random_batches(config.network.input_size, 3, size)
    inputs = inputs_of(lambda at: {name: batches(at) for name in Examples._fields})
    task = loop.Task("twostep", step, work.items // size, size, inputs, dict, config.scan)
    state = jax.jit(partial(initial_state, step.network))(jax.random.key(0))
    return training(task, state, way, count(state.params))


def sift(work: Workload, way: str) -> Contestant:
    precision = way.removesuffix("-bare")
    config = load_config(work.config, {"runtime.precision": precision})
    model, files = replace(random_model(config), precision=precision), work.files
    weights = count(model.variables["params"])

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            sift_stage(Run(folder), model, files, config, 1)

    if precision == way:
        return Contestant(run, work.items, weights)
    size = CPU_BATCH * (1 if jax.default_backend() == "cpu" else devices.ACCELERATOR_BATCH)
    shape = (size, *[config.network.input_size] * 2, 3)
    crops = jax.device_put(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    look = jax.jit(partial(answer, config.model, IBUG_68, precision=precision))

    def passes() -> None:
        calls = 2 * len(files) // size
        jax.block_until_ready([look(model.on_devices, crops) for _ in range(calls)])

    return Contestant(passes, work.items, weights)


def scores(work: Workload, way: str) -> Contestant:
    size, rng = work.config.network.map_size, np.random.default_rng(0)
    maps = jax.device_put(rng.random((work.items, size, size, 68), np.float32))
    other, eyes = rng.random((work.items, 68, 2), np.float32), np.ones(work.items, np.float32)

    @jax.jit
    def both(maps: jax.Array) -> tuple[jax.Array, jax.Array]:
        points = jax.vmap(decode_best_cell)(maps).astype(maps.dtype)
        return chi_square_confidence(maps), pair_distance(points, other, eyes)

    return Contestant(lambda: [jax.device_get(both(maps)) for _ in range(20)], 20 * work.items)


def forward(work: Workload, way: str) -> Contestant:
    model, calls = replace(lmkjax.load(), precision=way), max(64 // work.items, 1)
    size = model.config.network.input_size
    crops = list(np.random.default_rng(0).integers(0, 256, (work.items, size, size, 3), np.uint8))
    if way == "onnx":
        import onnxruntime

        with tempfile.TemporaryDirectory() as folder:
            session = onnxruntime.InferenceSession(lmkjax.export(out=f"{folder}/a.onnx"))
        inputs = {"crops": np.stack(crops)}
        return Contestant(
            lambda: [session.run(None, inputs) for _ in range(calls)], calls * work.items
        )
    return Contestant(lambda: [model.run(crops) for _ in range(calls)], calls * work.items)
