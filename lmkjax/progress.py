"""Progress bars. They are drawn on a terminal only; everything else goes through `logging`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console


@contextmanager
def progress_bar(title: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Shows a bar with the time left, and yields the function that advances it."""
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task(title, total=total, completed=done)
    with bar:
        yield lambda count: bar.advance(task, count)
