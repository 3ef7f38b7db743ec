"""Files that survive a crash, and the versions of their formats."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import yaml

from lmkjax.errors import LmkjaxError

PathLike = str | os.PathLike[str]

FORMAT_VERSIONS = {"model": 2, "pseudo-labels": 2, "checkpoint": 1, "run": 1}
"""The version in which each kind of file is written. Every earlier one must still open."""
MAX_TEXT_MB, MAX_YAML_MB = 500, 1
MAX_DEPTH = 100
"""The nesting that is sure to be read. JSON and YAML are refused where Python's stack ends."""


def format_tag(kind: str) -> dict[str, Any]:
    """Returns the fields that mark a file's kind and version."""
    return {"format": f"lmkjax {kind}", "format_version": FORMAT_VERSIONS[kind]}


def check_format(header: object, kind: str, path: Path) -> None:
    """Refuses a file whose header is of another kind, or of a later version."""
    tag = format_tag(kind)
    if not isinstance(header, Mapping) or header.get("format") != tag["format"]:
        raise LmkjaxError(f"{path}: not an lmkjax {kind} file")
    if header.get("format_version") not in range(1, tag["format_version"] + 1):
        raise LmkjaxError(
            f"{path}: {kind} format version {header.get('format_version')}, but this lmkjax "
            f"reads up to version {tag['format_version']}; upgrade lmkjax"
        )


@contextmanager
def atomic_write(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Opens a file that replaces `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    try:
        with draft.open(mode, **({} if "b" in mode else text)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise LmkjaxError(f"{path}: cannot write: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)


def check_size(path: Path, limit: int = MAX_TEXT_MB) -> None:
    """Refuses a file of more megabytes than the limit, or one that is not there."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise LmkjaxError(f"{path}: {error.strerror}") from None
    if size > limit * 10**6:
        raise LmkjaxError(f"{path}: larger than the limit of {limit} MB for its kind; split it")


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Opens a UTF-8 file to read, with or without a byte-order mark."""
    check_size(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise LmkjaxError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise LmkjaxError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels") from None
    except OSError as error:
        raise LmkjaxError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    """Reads a whole file as `open_text` does."""
    with open_text(path) as file:
        return file.read()


def read_json(path: Path) -> Any:
    """Reads a JSON file."""
    try:
        with open_text(path) as file:
            return json.load(file)
    except ValueError as error:
        raise LmkjaxError(f"{path}: not valid JSON: {error}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """Reads a YAML file of keys and values."""
    check_size(path, MAX_YAML_MB)
    try:
        with open_text(path) as file:
            values = yaml.safe_load(file) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise LmkjaxError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise LmkjaxError(f"{path}: expected `key: value` settings")
    return values


def write_json(path: Path, value: object) -> None:
    """Writes a JSON file atomically."""
    with atomic_write(path) as file:
        print(json.dumps(value, indent=2), file=file)


def append_line(path: Path, value: object) -> None:
    """Adds a value to a JSON Lines journal."""
    try:
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps(value), file=file)
    except OSError as error:
        raise LmkjaxError(f"{path}: cannot write: {error.strerror}") from error


def read_lines(path: Path) -> Iterator[Any]:
    """Yields the values of a JSON Lines file, less a last line that a crash cut short."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield json.loads(line)
            except ValueError:
                if line.endswith(b"\n"):
                    raise LmkjaxError(f"{path}, line {number}: not valid JSON") from None


def write_lines(path: Path, values: Iterator[Any]) -> None:
    """Writes a JSON Lines file atomically. The values may stream from the file itself."""
    with atomic_write(path) as file:
        file.writelines(json.dumps(value) + "\n" for value in values)


def digest(*parts: bytes) -> str:
    """Returns a short hash, by which inputs are recognised."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part)
    return state.hexdigest()[:16]
