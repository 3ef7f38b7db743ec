"""Turning a command's arguments into its config."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lmkjax.config import Config
from lmkjax.data.sides import choose_scheme
from lmkjax.inference.model import Model
from lmkjax.pipelines.labelled import LabelFiles
from lmkjax.presets import load_config

logger = logging.getLogger(__name__)

ConfigSource = str | Path | Config
Overrides = Mapping[str, Any]


def with_shorthands(
    overrides: Overrides | None, points: Sequence[str] | None, boxes: str | None, seed: int | None
) -> Overrides:
    """Returns the overrides with those that have an option of their own."""
    short = {"points": points, "crop.boxes": boxes, "seed": seed}
    return {**(overrides or {}), **{key: v for key, v in short.items() if v is not None}}


def fitting_preset(files: LabelFiles, start: Model | None) -> str:
    """Returns the preset for a run that names none."""
    if not files.labels:
        name = "no-labels"
    elif files.source or (start and start.scheme != choose_scheme(files.labels)):
        name = "adapt"
    else:
        name = "default"
    logger.info("Config: %s. Set it with --config.", name)
    return name


def later_config(
    source: ConfigSource | None, overrides: Overrides | None, teacher: Model, **stored: Any
) -> Config:
    """Returns the config of a later stage: if none is named, the teacher's, with `stored` on it.

    The crop rule is the teacher's unless the config names one.
    """
    base = load_config("default", stored, defaults=teacher.training) if source is None else source
    config = load_config(base, overrides)
    if config.crop.boxes == "auto":
        return load_config(config, {"crop.boxes": teacher.config.crop.boxes})
    return config
