"""What `--init` names: the weights that a teacher starts from, and the network that they fit."""

import logging
from dataclasses import dataclass
from pathlib import Path

from lmkjax.config import Config, HourglassModel
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import load
from lmkjax.inference.pretrained import imagenet_model, imagenet_weights
from lmkjax.presets import load_config
from lmkjax.storage import PathLike

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    """A landmark model, the ImageNet encoder, or neither.

    Attributes:
        name: What `--init` says, or would have said.
        model: The landmark model.
        encoder: The file of the ImageNet weights.
    """

    name: str
    model: Model | None = None
    encoder: Path | None = None

    @classmethod
    def of(cls, init: PathLike | None, config: Config, labelled: bool) -> "Start":
        """Fetches what `init` names. Without it, picks what suits the config and the inputs."""
        if init is None:
            if config.network.layers in ("paper", "light"):
                init = "none"
            else:
                init = "faces" if _is_stock(config) and not labelled else "imagenet"
            logger.info("Start: %s. Set it with --init.", init)
        if init == "none":
            return cls("none")
        kind, _, folder = str(init).partition(":")
        if kind == "imagenet" and isinstance(init, str):
            return cls(init, encoder=imagenet_weights(Path(folder) if folder else None))
        if init != "faces" and not Path(init).exists():
            raise LmkjaxError(
                f"--init {init}: no such model; give imagenet, faces, none, or a model file"
            )
        model = load(None if init == "faces" else init)
        if not isinstance(model.config, HourglassModel):
            raise LmkjaxError(
                f"--init {init}: a two-step model, which an hourglass cannot start from"
            )
        if model.terms:
            logger.warning("The new model inherits the terms of --init %s: %s", init, model.terms)
        return cls(str(init), model)

    def fitted(self, config: Config) -> Config:
        """Returns a config whose network takes these weights, or refuses one that cannot."""
        if self.model:
            config = on_network_of(self.model, config)
            if not config.network.takes_weights_of(self.model.config.network):
                raise LmkjaxError(
                    f"--init {self.name} has the network ({self.model.config.network}), "
                    f"but the config has ({config.network})"
                )
            return config
        layers = config.network.layers
        if layers == "auto":
            return load_config(config, {"network.layers": "resnet18" if self.encoder else "light"})
        if (layers == "resnet18") != bool(self.encoder):
            raise LmkjaxError(
                f"--init {self.name} does not fit network.layers = {layers}: "
                "imagenet goes with resnet18, and none with paper or light"
            )
        return config

    def parent(self, config: Config) -> Model | None:
        """Returns the model whose weights and terms the teacher of a `fitted` config takes."""
        if self.encoder:
            return imagenet_model(config.model, config.seed, self.encoder)
        return self.model

    @property
    def digest(self) -> str | None:
        """What a run's recipe records of it."""
        if self.model:
            return self.model.digest
        return "imagenet" if self.encoder else None


def on_network_of(model: Model, config: Config) -> Config:
    """Returns a config that takes from a model what it leaves open of the network."""
    network = model.config.network.model_dump()
    if _is_stock(config):
        return load_config(config, {"network": network, "max_input_size": config.max_input_size})
    if config.network.layers == "auto":
        return load_config(config, {"network.layers": network.get("layers", "light")})
    return config


def _is_stock(config: Config) -> bool:
    return config.network == load_config().network
