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


def is_hidden(name: str) -> bool:
    """Returns whether a file or folder is of the kind that systems add and hide."""
    return name.startswith(".") or name == "__MACOSX"


def walk(folder: Path, without: Path | None = None) -> Iterator[Path]:
    """Yields the files under a folder in a fixed order, without those that systems hide there."""
    visited = {without.resolve()} - {folder.resolve()} if without else set()
    for root, folders, names in os.walk(folder, followlinks=True):
        real = Path(root).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(f for f in folders if not is_hidden(f))
        yield from (Path(root, name) for name in sorted(names) if not is_hidden(name))
