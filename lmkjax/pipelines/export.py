"""Exporting a landmark model to ONNX."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lmkjax.errors import LmkjaxError, needs_extra
from lmkjax.inference.forward import answer
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.storage import PathLike, atomic_write


def export(model: Model | PathLike | None = None, *, out: PathLike) -> Path:
    """Writes an ONNX model from `crops` to their `points` and `confidence`, and returns its path.

    Args:
        model: A model or its file; by default the bundled one. Its finder is left out.
        out: An `.onnx` file.
    """
    if (out := Path(out)).suffix.lower() != ".onnx":
        raise LmkjaxError(f"{out}: models are exported as .onnx")
    with needs_extra("onnx", f"{out}: exporting"):
        from lmkjax.inference.onnx_graph import to_onnx
    loaded = model if isinstance(model, Model) else load(model)
    config, size = loaded.config, loaded.config.network.input_size

    def one_crop(crop: Array) -> dict[str, Array]:
        seen = answer(
            config, loaded.scheme, jax.tree.map(jnp.asarray, loaded.variables), crop[None]
        )
        return {"points": seen.points[0], "confidence": seen.confidence[0]}

    exported = to_onnx(one_crop, "crops", np.zeros((size, size, 3), np.uint8))
    metadata = {
        "input_size": str(size),
        "boxes": config.crop.boxes,
        "margin": str(config.crop.margin if config.crop.boxes == "points" else 1.0),
        "points": json.dumps(loaded.scheme.points),
        "terms": loaded.terms,
    }
    for key, value in metadata.items():
        exported.metadata_props.add(key=key, value=value)
    with atomic_write(out, "wb") as file:
        file.write(exported.SerializeToString())
    return out
