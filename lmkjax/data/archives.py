"""Zip files of images, read in place."""

import zipfile
from functools import lru_cache
from pathlib import Path

from lmkjax.data.folders import is_hidden
from lmkjax.errors import LmkjaxError

MAX_MEMBER_MB = 500
MAX_EXPANSION, ANY_EXPANSION_MB = 100, 1000
"""How many times its own size a zip may unpack to, once that is over so many megabytes."""


class Archive:
    """The files of a zip, by their names in it."""

    def __init__(self, path: Path) -> None:
        try:
            self._zip = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise LmkjaxError(f"{path}: damaged, or not a zip file: {error}") from None
        self._members: dict[str, zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            parts = [x for x in member.filename.replace("\\", "/").split("/") if x not in ("", ".")]
            if parts and not member.is_dir() and not any(map(is_hidden, parts)):
                self._members["/".join(parts)] = member
        unpacked = sum(member.file_size for member in self._members.values())
        if unpacked > max(MAX_EXPANSION * path.stat().st_size, ANY_EXPANSION_MB * 10**6):
            raise LmkjaxError(
                f"{path}: unpacks to {unpacked // 10**6:,} MB, past the limit of {MAX_EXPANSION} "
                "times its size; unpack it yourself, and give the folder"
            )

    def names(self) -> list[str]:
        return sorted(self._members)

    def stamp(self, name: str) -> tuple[int, int] | None:
        member = self._members.get(name)
        return (member.file_size, member.CRC) if member else None

    def read(self, name: str) -> bytes:
        member = self._members[name]
        if member.file_size > MAX_MEMBER_MB * 10**6:
            raise ValueError(f"unpacks to more than the limit of {MAX_MEMBER_MB} MB")
        # Python bounds the output of these two methods alone, should a member lie about its size.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("not compressed by Deflate; unpack the zip, and give the folder")
        if member.flag_bits & 1:
            raise ValueError("encrypted; unpack the zip, and give the folder")
        with self._zip.open(member) as file:
            return file.read(member.file_size)


def is_archive(path: Path) -> bool:
    """Returns whether a path is a zip file."""
    return path.suffix.lower() == ".zip" and path.is_file()


def open_archive(path: Path) -> Archive:
    """Returns a zip's contents, listed once for as long as it does not change."""
    status = path.stat()
    return _archive(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=16)
def _archive(path: Path, *stamp: int) -> Archive:
    return Archive(path)
