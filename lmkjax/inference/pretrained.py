"""The ImageNet weights that training can start from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from lmkjax.config import HourglassModel
from lmkjax.core.schemes import numbered
from lmkjax.errors import LmkjaxError
from lmkjax.inference.forward import Variables, network_for, random_variables
from lmkjax.inference.model import Model

REPOSITORY = "timm/resnet18.a1_in1k"
WEIGHTS_FILE = "model.safetensors"
TERMS = f"Started from {REPOSITORY} (Apache 2.0), which was trained on ImageNet-1k."

_ENCODER = ("resnet", "encoder")
_TIMM_NAMES = {
    "kernel": "weight",
    "scale": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "var": "running_var",
}
_NORM_EPSILON = 1e-5


def imagenet_weights(folder: Path | None = None) -> Path:
    """Returns timm's file: from a folder, or else from the hub's cache, or else from the hub."""
    if folder:
        return folder / WEIGHTS_FILE
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE), str):
        return Path(cached)
    try:
        # With no connection this fails at once, where the download would retry for half a minute.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(REPOSITORY, WEIGHTS_FILE))
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, WEIGHTS_FILE))
    except Exception as error:  # The errors of its HTTP clients share no narrower class.
        raise LmkjaxError(
            f"--init imagenet: cannot download {REPOSITORY} from huggingface.co "
            f"({type(error).__name__}). Without a connection, use --init faces (the bundled "
            "model, for non-commercial research), --init none, --init MODEL, or "
            f"--init imagenet:FOLDER with that repository's {WEIGHTS_FILE} in FOLDER"
        ) from None


def with_encoder(variables: Variables, path: Path) -> Variables:
    """Returns a `resnet18` hourglass's variables, with those of its encoder from timm's file."""
    merged = flatten_dict(dict(variables))
    try:
        timm = safetensors.numpy.load_file(path)
        for key, old in merged.items():
            if key[1:3] == _ENCODER:
                merged[key] = _converted(timm, *key[3:]).astype(np.float32)
                if merged[key].shape != old.shape:
                    raise KeyError(f"{'.'.join(key[3:])} of shape {old.shape}")
    except (OSError, safetensors.SafetensorError) as error:
        raise LmkjaxError(f"{path}: cannot read the ImageNet weights: {error}") from None
    except KeyError as error:
        raise LmkjaxError(f"{path}: not timm's ResNet-18, as it has no {error}") from None
    return unflatten_dict(merged)


def _converted(timm: Mapping[str, Any], *name: str) -> np.ndarray:
    *layer, leaf = name
    if layer != ["stem"]:
        tensor = timm[".".join([*layer, _TIMM_NAMES[leaf]])]
        return tensor.transpose(2, 3, 1, 0) if leaf == "kernel" else tensor
    gain = timm["bn1.weight"] / np.sqrt(timm["bn1.running_var"] + _NORM_EPSILON)
    if leaf == "kernel":
        return _converted(timm, "conv1", "kernel") * gain
    return (timm["bn1.bias"] - gain * timm["bn1.running_mean"]).reshape(1, 1, 1, -1)


def imagenet_model(config: HourglassModel, seed: int, weights: Path) -> Model:
    """Returns a model to start from: an ImageNet encoder, a random decoder, and one empty map."""
    scheme = numbered(1)
    random = random_variables(network_for(config, len(scheme)), jax.random.key(seed))
    variables = with_encoder(jax.device_get(random), weights)
    return Model(variables, scheme, config, np.zeros((1, 2), np.float32), TERMS)
