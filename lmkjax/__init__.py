"""Landmark detectors from a few labelled images and many unlabelled ones.

The names below are imported on first use, so that `import lmkjax` does not start JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lmkjax.config import Config
    from lmkjax.errors import LmkjaxError
    from lmkjax.inference.faces import Faces
    from lmkjax.inference.model import Model
    from lmkjax.inference.model_file import load, save
    from lmkjax.inference.tracking import Tracker
    from lmkjax.pipelines.check import check
    from lmkjax.pipelines.convert import convert
    from lmkjax.pipelines.demo import demo
    from lmkjax.pipelines.evaluate import evaluate
    from lmkjax.pipelines.export import export
    from lmkjax.pipelines.fit import fit
    from lmkjax.pipelines.predict import predict
    from lmkjax.pipelines.sift import sift
    from lmkjax.pipelines.student import train_student
    from lmkjax.pipelines.teacher import train_teacher
    from lmkjax.pipelines.twostep import train_twostep
    from lmkjax.presets import load_config

_MODULES = {
    "Config": "config",
    "Faces": "inference.faces",
    "LmkjaxError": "errors",
    "Model": "inference.model",
    "Tracker": "inference.tracking",
    "check": "pipelines.check",
    "convert": "pipelines.convert",
    "demo": "pipelines.demo",
    "evaluate": "pipelines.evaluate",
    "export": "pipelines.export",
    "fit": "pipelines.fit",
    "load": "inference.model_file",
    "load_config": "presets",
    "predict": "pipelines.predict",
    "save": "inference.model_file",
    "sift": "pipelines.sift",
    "train_student": "pipelines.student",
    "train_teacher": "pipelines.teacher",
    "train_twostep": "pipelines.twostep",
}

__all__ = [
    "Config",
    "Faces",
    "LmkjaxError",
    "Model",
    "Tracker",
    "check",
    "convert",
    "demo",
    "evaluate",
    "export",
    "fit",
    "load",
    "load_config",
    "predict",
    "save",
    "sift",
    "train_student",
    "train_teacher",
    "train_twostep",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'lmkjax' has no attribute {name!r}")
    return getattr(import_module(f"lmkjax.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
