"""What the benchmarks share: naming the machine, and timing the command line."""

import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version


def describe() -> str:
    """Returns the hardware and versions, to print beside any figure."""
    python = f"Python {platform.python_version()}, JAX {version('jax')}"
    return f"{os.cpu_count()} cores ({platform.machine()}), {python}"


def timed(*arguments: object) -> float:
    """Runs an lmkjax command in a new process, and returns the seconds that it took."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "lmkjax", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return time.perf_counter() - began
