"""The error that lmkjax raises for what a user can mend."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class LmkjaxError(Exception):
    """Bad input, bad settings or a failed run. The message names the file and the cause."""


def listing(heading: str, items: Sequence[object]) -> str:
    """Returns a heading with one indented line per item."""
    return "\n  ".join([heading, *map(str, items)])


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a failed import of an optional package into the way to install it."""
    try:
        yield
    except ImportError as error:
        raise LmkjaxError(
            f"{purpose} needs the package {error.name}; in lmkjax's folder, run: "
            f"pip install '.[{extra}]'"
        ) from None
