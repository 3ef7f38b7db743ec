"""Settings of the whole process, which a command may change and a library may not."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import platformdirs

CACHE_BYTES = 10**9
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Stops glibc from handing each step's buffers back to the kernel, only to fault them in."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**30)):
            mallopt(option, value)


def collect_seldom() -> None:
    """Spares the garbage collector most of its passes over the objects that importing JAX makes."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def cache_compilations() -> None:
    """Has JAX, once it starts, keep what it compiles in the user's cache folder."""
    settings = {
        "JAX_COMPILATION_CACHE_DIR": platformdirs.user_cache_dir("lmkjax"),
        "JAX_COMPILATION_CACHE_MAX_SIZE": str(CACHE_BYTES),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        os.environ.update(settings | dict(os.environ))


class _Stderr(logging.Handler):
    """Writes to whatever `sys.stderr` is at the time, as a progress bar swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Shows the library's messages, once each, and leaves standard output to results."""
    logger, handler = logging.getLogger("lmkjax"), _Stderr()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
