"""Prepared TensorFlow Datasets, read in place and without TensorFlow.

`tfds:NAME[:SPLIT]` names one. Its images get paths under its folder, such as `train/7.jpg`.
"""

import threading
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lmkjax.errors import LmkjaxError, needs_extra

PREFIX = "tfds:"
INFO_FILE = "dataset_info.json"


def is_named(path: Path) -> bool:
    """Returns whether a path is the name of a data set."""
    return str(path).startswith(PREFIX)


def is_folder(path: Path) -> bool:
    """Returns whether a folder holds a prepared data set."""
    return (path / INFO_FILE).is_file() and (path / "features.json").is_file()


def _library(owner: Path) -> Any:
    with needs_extra("tfds", f"{owner}: reading it"):
        import tensorflow_datasets
    return tensorflow_datasets


class Dataset:
    """The records of a prepared data set, by their images' names."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._tfds = folder, _library(folder)
        self._builder = self._tfds.builder_from_directory(folder)
        self._source, self._lock = cache(self._open), threading.Lock()
        info = self._builder.info
        self.splits = {str(name): split.num_examples for name, split in info.splits.items()}
        if not isinstance(dict(info.features).get("image"), self._tfds.features.Image):
            raise LmkjaxError(f"{folder}: has no feature `image`, only {', '.join(info.features)}")
        if not any(kind.value == "array_record" for kind in info.available_file_formats()):
            raise LmkjaxError(
                f"{folder}: not stored as ArrayRecord, so reading it takes TensorFlow. Convert it: "
                f"tfds convert_format --dataset_version_dir={folder} --out_file_format=array_record"
            )

    def _open(self, split: str) -> Any:
        # Raw records spare decoding an image for its points, and TFDS's parser takes TensorFlow.
        raw = self._tfds.decode.DeserializeMethod.RAW_BYTES
        return self._builder.as_data_source(
            split, deserialize_method=raw, file_format="array_record"
        )

    def names(self, split: str | None = None) -> list[str]:
        """Returns the images of a split; by default of `train`, or of all if there is none."""
        if split and split not in self.splits:
            raise LmkjaxError(f"{self.folder}: no split {split!r}, only {', '.join(self.splits)}")
        chosen = [split or "train"] if split or "train" in self.splits else self.splits
        return [f"{each}/{index}.jpg" for each in chosen for index in range(self.splits[each])]

    def stamp(self, name: str) -> tuple[int, int] | None:
        split, index = _parsed(name)
        known = 0 <= index < self.splits.get(split, 0)
        return (0, (self.folder / INFO_FILE).stat().st_mtime_ns) if known else None

    def features(self, name: str) -> Any:
        """Returns a record's features as stored: nested names are joined by `/`."""
        from tensorflow_datasets.proto import tf_example_pb2

        split, index = _parsed(name)
        with self._lock:
            record = self._source(split)[index]
        return tf_example_pb2.Example.FromString(record).features.feature

    def read(self, name: str) -> bytes:
        return bytes(self.features(name)["image"].bytes_list.value[0])


def _parsed(name: str) -> tuple[str, int]:
    split, _, index = name.removesuffix(".jpg").partition("/")
    return split, int(index) if index.isdecimal() else -1


def open_dataset(folder: Path) -> Dataset:
    """Returns the data set in a folder, opened once for as long as it does not change."""
    return _dataset(folder.absolute(), (folder / INFO_FILE).stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _dataset(folder: Path, stamp: int) -> Dataset:
    return Dataset(folder)


def records(path: Path) -> Iterator[tuple[Dataset, str]]:
    """Yields the data set of a `tfds:` name or of a folder, with each of its images' names."""
    folder, split = path, None
    if is_named(path):
        name, _, split = path.as_posix().removeprefix(PREFIX).partition(":")
        tfds = _library(path)
        try:
            root = tfds.core.constants.get_default_data_dir()
            folder = Path(
                tfds.core.read_only_builder.builder_from_files(name, data_dir=root).data_dir
            )
        except (tfds.core.DatasetNotFoundError, ValueError):
            raise LmkjaxError(
                f"{path}: not prepared in TFDS_DATA_DIR or ~/tensorflow_datasets. Prepare it: "
                f"tfds build {name} --file_format=array_record"
            ) from None
    dataset = open_dataset(folder)
    return ((dataset, name) for name in dataset.names(split))
