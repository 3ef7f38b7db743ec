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


def measured(*arguments: object) -> tuple[float, float]:
    """Runs an lmkjax command in a new process, and returns its seconds and peak megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "lmkjax", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def timed(*arguments: object) -> float:
    """Returns the seconds alone."""
    return measured(*arguments)[0]


def print_row(*cells: object) -> None:
    """Prints a line of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*columns: str) -> None:
    """Starts a Markdown table."""
    print()
    print_row(*columns)
    print("|---" * len(columns) + "|")
