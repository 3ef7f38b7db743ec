"""Times a two-step update inside `lax.scan` against the same update called once a batch.

    python benchmarks/scan.py [--config default|paper] [--steps N]

Both run under `jax.pmap`, augmentation included, and take turns so that they meet the same noise.
"""

import argparse
import statistics
import time

import jax
import numpy as np
from machine import describe

from lmkjax import devices, load_config
from lmkjax.cli.process import keep_freed_memory
from lmkjax.core.schemes import numbered
from lmkjax.data.batches import Batch
from lmkjax.data.store import canvas_border
from lmkjax.training.steps import Controls
from lmkjax.training.twostep import Examples, TwoStep, initial_state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="default")
    parser.add_argument("--steps", type=int, help="steps a scan (default: the config's)")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    keep_freed_memory()
    config, rng = load_config(options.config).twostep, np.random.default_rng(0)
    steps, size = options.steps or config.scan, config.network.input_size
    shape, side = (steps, config.batch_size), size + 2 * canvas_border(size)
    batch = Batch(
        rng.integers(0, 256, (*shape, side, side, 3), np.uint8),
        np.float32(rng.uniform(0, side, (*shape, 3, 2))),
        np.broadcast_to(np.arange(config.batch_size, dtype=np.int32), shape),
    )
    batches = dict.fromkeys(Examples._fields, batch)
    rates = np.full(steps, 1e-4, np.float32)
    controls = Controls(np.arange(steps, dtype=np.int32)[:, None], rates, rates)
    step = TwoStep(numbered(3), config, "float32")
    scan = devices.map_steps(step, 1)
    once = jax.pmap(step, devices.AXIS, in_axes=(None, 0, None), out_axes=None, donate_argnums=0)
    singly = [
        (jax.tree.map(lambda x, i=i: x[i, None], batches), Controls(*(x[i] for x in controls)))
        for i in range(steps)
    ]

    def unscanned(state: object) -> object:
        for inputs in singly:
            state, _ = once(state, *inputs)
        return state

    ways = {"unscanned": unscanned, "scanned": lambda state: scan(state, batches, controls)[0]}
    state = jax.tree.map(np.array, initial_state(step.network, jax.random.key(0)))
    state, times = devices.replicate(state, 1), {name: [] for name in ways}
    for _ in range(1 + options.repeats):
        for name, way in ways.items():
            began = time.perf_counter()
            state = jax.block_until_ready(way(state))
            times[name].append((time.perf_counter() - began) / steps)
    without, within = (statistics.median(each[1:]) for each in times.values())
    print(
        f"{options.config}: {1e3 * without:.1f} ms a step unscanned, {1e3 * within:.1f} ms in a "
        f"scan of {steps}: {within / without:.2f} times, on {describe()}"
    )


if __name__ == "__main__":
    main()
