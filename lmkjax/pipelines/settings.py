"""Turning a command's arguments into its config, and into the model that it starts from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lmkjax.config import Config, load_config
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.storage import PathLike

ConfigSource = str | Path | Config
Overrides = Mapping[str, Any]


def first_config(
    source: ConfigSource, overrides: Overrides | None, boxes: str | None, seed: int | None
) -> Config:
    """Returns the config of a new run. `boxes` and `seed` are short for their overrides."""
    short = {key: v for key, v in (("crop.boxes", boxes), ("seed", seed)) if v is not None}
    return load_config(source, {**(overrides or {}), **short})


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


def starting_model(init: PathLike, config: Config) -> Model | None:
    """Returns the model that `--init` names, or `None` for random weights."""
    if init == "none":
        return None
    if not Path(init).exists():
        raise LmkjaxError(f"--init {init}: no such model; give `none`, or a model file")
    model = load(init)
    if model.config.network != config.network:
        raise LmkjaxError(
            f"--init {init} has the network ({model.config.network}), "
            f"but the config has ({config.network})"
        )
    return model
