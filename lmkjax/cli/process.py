"""Settings of the whole process, which a command may change and a library may not."""

import ctypes
import logging
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Stops glibc from handing each step's buffers back to the kernel, only to fault them in."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**30)):
            mallopt(option, value)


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
