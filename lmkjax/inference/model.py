"""A trained landmark model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import jax
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from lmkjax import devices
from lmkjax.config import ModelConfig
from lmkjax.core.schemes import Scheme
from lmkjax.data import crops
from lmkjax.data.images import ImageSource, read_image
from lmkjax.errors import LmkjaxError
from lmkjax.inference.forward import Answers, Variables, forward
from lmkjax.inference.locate import Located, locate
from lmkjax.storage import digest


@dataclass(frozen=True, eq=False)
class Faces:
    """The faces of one image, in its pixels.

    Attributes:
        points: `[N, K, 2]` as `(x, y)`, in the order of the model's scheme.
        confidence: `[N, K]` in 0..1: each point's estimated chance of being right, or, for a
            two-step model, how well the point follows a small shift of the image.
        boxes: `[N, 4]` as `x0, y0, x1, y1`: the boxes that were asked about.
    """

    points: np.ndarray
    confidence: np.ndarray
    boxes: np.ndarray

    def __len__(self) -> int:
        return len(self.points)


@dataclass(frozen=True, eq=False)
class Model:
    """A trained network with all that is needed to use it.

    Attributes:
        variables: The network's weights and batch statistics.
        scheme: The points that it finds.
        config: Its shape, crop rule and heatmaps.
        mean_shape: `[K, 2]`, the mean of the training labels in the pixels of a crop.
        terms: The terms of the data that it was trained on.
        training: A record of the whole config that it was trained with.
        seen: Digests of the images that it was trained on, so that no score hides them.
    """

    variables: Variables = field(repr=False)
    scheme: Scheme
    config: ModelConfig
    mean_shape: np.ndarray = field(repr=False)
    terms: str = ""
    training: Mapping[str, Any] = field(default_factory=dict, repr=False)
    seen: frozenset[str] = field(default=frozenset(), repr=False)

    def predict(self, image: ImageSource, boxes: Literal["whole"] | ArrayLike = "whole") -> Faces:
        """Returns one face for each box, in order.

        Args:
            image: A path, a PIL image or an RGB array.
            boxes: `"whole"` for an image of one face, or `[N, 4]` as `x0, y0, x1, y1`.
        """
        pixels = read_image(image)
        name = "image" if isinstance(image, Image.Image | np.ndarray) else f"{image!s:.200}"
        return self.predict_many([pixels], [checked_boxes(boxes, pixels, name)])[0]

    def predict_many(
        self, images: Sequence[Image.Image], boxes: Sequence[np.ndarray | None]
    ) -> list[Faces]:
        """Predicts for RGB images in one batch. `boxes` are as `checked_boxes` returns them."""
        asked = [[None] if each is None else list(each) for each in boxes]
        found = self.locate(
            [image for image, each in zip(images, asked, strict=True) for _ in each],
            [box for each in asked for box in each],
        )
        ends = np.cumsum([len(each) for each in asked])
        return [
            Faces(
                points=found.points[end - len(each) : end],
                confidence=found.confidence[end - len(each) : end],
                boxes=crops.whole_box(image)[None] if given is None else given,
            )
            for image, given, each, end in zip(images, boxes, asked, ends, strict=True)
        ]

    def locate(self, images: Sequence[Image.Image], boxes: Sequence[np.ndarray | None]) -> Located:
        """Finds one face for each image and box, re-cropping as the crop rule needs."""
        if not images:
            count = len(self.scheme)
            return Located(*map(np.empty, [(0, count, 2), (0, count), (0, count), (0,), (0, 3)]))
        return locate(self.run, self.config, self.mean_shape, images, boxes)

    def run(self, crops: Sequence[np.ndarray]) -> Answers:
        """Runs the network once on each crop of its input size."""
        return forward(self.config, self.scheme, self._on_devices, crops)

    @cached_property
    def digest(self) -> str:
        """A hash of the weights."""
        return digest(*(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(self.variables)))

    @cached_property
    def _on_devices(self) -> Variables:
        return devices.replicate(self.variables, jax.local_device_count())


def checked_boxes(boxes: str | ArrayLike, image: Image.Image, name: str) -> np.ndarray | None:
    """Returns a user's boxes as `[N, 4]`, or `None` for the whole image."""
    if isinstance(boxes, str):
        if boxes == "whole":
            return None
        raise LmkjaxError(f"boxes={boxes!r}: this model finds no faces; give 'whole' or boxes")
    try:
        array = np.array(boxes, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        raise LmkjaxError(f"{name}: boxes must be numbers of shape [N, 4]") from None
    if array.size and array.shape[1:] != (4,):
        raise LmkjaxError(f"{name}: boxes must have shape [N, 4], not {list(array.shape)}")
    array = array.reshape(-1, 4)
    for index, box in enumerate(array):
        crops.check_box(box, image, f"{name}, face {index}")
    return array
