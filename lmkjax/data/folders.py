"""Finding the user's files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lmkjax.storage import PathLike

Paths = PathLike | Iterable[PathLike]
"""One path, or several."""


def as_paths(paths: Paths | None) -> list[Path]:
    """Returns a list of paths from none, one or several."""
    if isinstance(paths, str | os.PathLike):
        return [Path(paths)]
    return [Path(path) for path in paths or ()]


def walk(folder: Path) -> Iterator[Path]:
    """Yields the files under a folder in a fixed order, without those that systems hide there."""
    visited = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        real = Path(root).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "__MACOSX")
        yield from (Path(root, name) for name in sorted(names) if not name.startswith("."))
