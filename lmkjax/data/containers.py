"""Files that lie inside a zip or a data set. Their paths lead through it, as in `a.zip/b.jpg`."""

import errno
import io
import os
from pathlib import Path

from lmkjax.data import tfds
from lmkjax.data.archives import Archive, is_archive, open_archive


def is_container(path: Path) -> bool:
    """Returns whether a path is a zip, or a data set's name or folder."""
    return is_archive(path) or tfds.is_named(path) or tfds.is_folder(path)


def members(path: Path) -> list[Path]:
    """Returns the paths of the files in a container."""
    if is_archive(path):
        return [path / name for name in open_archive(path).names()]
    return [dataset.folder / name for dataset, name in tfds.records(path)]


def _holder(path: Path) -> tuple[Archive | tfds.Dataset, str] | None:
    holder = next(filter(os.path.exists, path.parents), None)
    if not (holder and is_container(holder)):
        return None
    container = open_archive(holder) if is_archive(holder) else tfds.open_dataset(holder)
    name = path.relative_to(holder).as_posix()
    return (container, name) if container.stamp(name) else None


def stamp(path: Path) -> tuple[int, int] | None:
    """Returns a file's size and a number that changes with it, or `None` if it is gone."""
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    held = _holder(path)
    return held[0].stamp(held[1]) if held else None


def readable(path: Path) -> Path | io.BytesIO:
    """Returns a file's path, or its bytes if it lies in a container."""
    if path.exists():
        return path
    if held := _holder(path):
        return io.BytesIO(held[0].read(held[1]))
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
