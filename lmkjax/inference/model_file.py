"""The model file: weights in safetensors, and all else as JSON in its metadata."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from pydantic import BaseModel, ValidationError

from lmkjax.config import FinderModel, ModelConfig, describe
from lmkjax.core.schemes import Scheme
from lmkjax.errors import LmkjaxError
from lmkjax.inference.finder import Finder, finder_network
from lmkjax.inference.forward import network_for, variable_shapes
from lmkjax.inference.model import Model
from lmkjax.storage import PathLike, atomic_write, check_format, format_tag

FILE_NAME = "model.safetensors"
BUNDLED = Path(__file__).parents[1] / "weights" / "faces.safetensors"


class _Header(BaseModel):
    scheme: Scheme
    config: ModelConfig
    terms: str
    training: dict[str, Any]
    finder: FinderModel | None = None


def save(model: Model, path: PathLike) -> None:
    """Writes a model file atomically."""
    header = _Header(
        scheme=model.scheme,
        config=model.config,
        terms=model.terms,
        training=dict(model.training),
        finder=model.finder.config if model.finder else None,
    )
    finder = dict(model.finder.variables) if model.finder else {}
    weights = flatten_dict({**model.variables, "finder": finder}, sep="/")
    tensors = {name: np.ascontiguousarray(value) for name, value in weights.items()}
    tensors["mean_shape"] = model.mean_shape
    tensors["seen"] = np.array(sorted(int(digest, 16) for digest in model.seen), np.uint64)
    metadata = {"lmkjax": json.dumps(format_tag("model") | header.model_dump(mode="json"))}
    with atomic_write(Path(path), "wb") as file:
        file.write(safetensors.numpy.save(tensors, metadata))


def load(path: PathLike | None = None) -> Model:
    """Reads a model file, the delivered model of a run's folder, or else the bundled model."""
    path = BUNDLED if path is None else Path(path)
    if path.is_dir():
        path /= FILE_NAME
    if not path.is_file():
        raise LmkjaxError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {}).get("lmkjax", "null"))
            check_format(fields, "model", path)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        header = _Header.model_validate(fields)
    except (safetensors.SafetensorError, json.JSONDecodeError, OSError) as error:
        raise LmkjaxError(f"{path}: damaged, or not a model file: {error}") from None
    except ValidationError as error:
        raise LmkjaxError(f"{path}: damaged model file: {describe(error)}") from None
    seen = frozenset(f"{int(digest):016x}" for digest in tensors.pop("seen", ()))
    mean_shape = tensors.pop("mean_shape", np.empty(0))
    variables = unflatten_dict(tensors, sep="/")
    finding = variables.pop("finder", None)
    model = Model(
        variables,
        header.scheme,
        header.config,
        mean_shape,
        header.terms,
        header.training,
        seen,
        Finder(finding, header.finder) if header.finder else None,
    )
    # Tracing the networks takes a quarter of a second, and the tests do it for the bundled file.
    if (finding is None) != (header.finder is None) or not (path == BUNDLED or _fits(model)):
        raise LmkjaxError(f"{path}: damaged model file: the weights do not fit its network")
    return model


def _fits(model: Model) -> bool:
    count = len(model.scheme)
    pairs: list[tuple[Any, Any]] = [
        (model.variables, variable_shapes(network_for(model.config, count))),
        (model.mean_shape, np.empty((count, 2))),
    ]
    if finder := model.finder:
        pairs.append((finder.variables, variable_shapes(finder_network(finder.config.network))))
    return all(jax.tree.map(np.shape, a) == jax.tree.map(np.shape, b) for a, b in pairs)
