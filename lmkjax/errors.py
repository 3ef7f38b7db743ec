"""The error that lmkjax raises for what a user can mend."""

from collections.abc import Sequence


class LmkjaxError(Exception):
    """Bad input, bad settings or a failed run. The message names the file and the cause."""


def listing(heading: str, items: Sequence[object]) -> str:
    """Returns a heading with one indented line per item."""
    return "\n  ".join([heading, *map(str, items)])
