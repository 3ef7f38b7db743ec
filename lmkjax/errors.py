"""The error that lmkjax raises for what a user can mend."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class LmkjaxError(Exception):
    """Bad input, bad settings or a failed run. The message names the file and the cause."""


class NoLabelsError(LmkjaxError):
    """A path that was to give labels holds none."""


class SeveralSetsError(LmkjaxError):
    """A folder holds sets of labels that may not belong together, such as training and test."""

    def __init__(self, message: str, sets: Sequence[Path] = ()) -> None:
        super().__init__(message)
        self.sets = sets


def listing(heading: str, items: Sequence[object]) -> str:
    """Returns a heading with one indented line per item."""
    return "\n  ".join([heading, *map(str, items)])


def each_or_all_faults(
    function: Callable[[Item], Result], items: Iterable[Item], kind: str
) -> list[Result]:
    """Maps over items, or raises one error that lists every one that fails."""
    results, faults = [], []
    for item in items:
        try:
            results.append(function(item))
        except LmkjaxError as error:
            faults.append(error)
    if faults:
        raise LmkjaxError(listing(f"cannot read {len(faults)} of the {kind}:", faults))
    return results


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
