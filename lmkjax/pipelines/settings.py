"""Turning a command's arguments into its config, and into the model that it starts from."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lmkjax.config import Config, HourglassModel, load_config
from lmkjax.data.labels import choose_scheme
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.pipelines.labelled import LabelFiles
from lmkjax.storage import PathLike

logger = logging.getLogger(__name__)

ConfigSource = str | Path | Config
Overrides = Mapping[str, Any]


def with_shorthands(
    overrides: Overrides | None, points: Sequence[str] | None, boxes: str | None, seed: int | None
) -> Overrides:
    """Returns the overrides with those that have an option of their own."""
    short = {"points": points, "crop.boxes": boxes, "seed": seed}
    return {**(overrides or {}), **{key: v for key, v in short.items() if v is not None}}


def fitting_preset(files: LabelFiles, start: Model | None) -> Config:
    """Returns the config for a run that names none: the preset for its inputs, on their network."""
    if not files.labels:
        name = "no-labels"
    elif files.source or (start and start.scheme != choose_scheme(files.labels)):
        name = "adapt"
    else:
        name = "default"
    logger.info("Config: %s. Set it with --config.", name)
    return load_config(name, {"network": start.config.network.model_dump()} if start else None)


def later_config(
    source: ConfigSource | None, overrides: Overrides | None, teacher: Model, **stored: Any
) -> Config:
    """Returns the config of a later stage: if none is named, the teacher's, with `stored` on it.

    The crop rule is the teacher's unless the config names one.
    """
    base = load_config("default", {**teacher.training, **stored}) if source is None else source
    config = load_config(base, overrides)
    if config.crop.boxes == "auto":
        return load_config(config, {"crop.boxes": teacher.config.crop.boxes})
    return config


def starting_model(init: PathLike) -> Model | None:
    """Returns the model that `--init` names, or `None` for random weights."""
    if init == "none":
        return None
    if not Path(init).exists():
        raise LmkjaxError(f"--init {init}: no such model; give `none`, or a model file")
    model = load(init)
    if not isinstance(model.config, HourglassModel):
        raise LmkjaxError(f"--init {init}: a two-step model, which an hourglass cannot start from")
    return model
