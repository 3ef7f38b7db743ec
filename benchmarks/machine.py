"""What the benchmarks share: naming the machine, timing the command line, and printing tables."""

import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version


def describe() -> str:
    """Returns the hardware and versions, to print beside any figure."""
    python = f"Python {platform.python_version()}, JAX {version('jax')}"
    return (
        f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} cores ({platform.machine()}), {python}"
    )


def timed(*arguments: object) -> float:
    """Runs an lmkjax command in a new process, and returns the seconds that it took."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "lmkjax", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return time.perf_counter() - began


def print_row(*cells: object) -> None:
    """Prints a line of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*columns: str) -> None:
    """Starts a Markdown table."""
    print()
    print_row(*columns)
    print("|---" * len(columns) + "|")
