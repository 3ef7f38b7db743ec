"""A trained landmark model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from lmkjax.inference.faces import Faces
from lmkjax.inference.finder import MIN_BELIEF, Finder, belief, confidence_for, distinct
from lmkjax.inference.forward import Answers, Variables, forward
from lmkjax.inference.locate import Located, locate
from lmkjax.storage import digest

RECROP_GAIN = 0.2
"""A find that is further than this from the confidence that it needs is not cropped again."""

Asked = Literal["find", "whole"] | np.ndarray
"""What to mark in an image: all its faces, its one face, or those in `[N, 4]` boxes."""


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
        finder: What finds its faces in a photo, if it has one.
        precision: What the network runs in, as `runtime.precision` names it. It is not stored.
    """

    variables: Variables = field(repr=False)
    scheme: Scheme
    config: ModelConfig
    mean_shape: np.ndarray = field(repr=False)
    terms: str = ""
    training: Mapping[str, Any] = field(default_factory=dict, repr=False)
    seen: frozenset[str] = field(default=frozenset(), repr=False)
    finder: Finder | None = None
    precision: str = "float32"

    def predict(
        self, image: ImageSource, boxes: Literal["find", "whole"] | ArrayLike | None = None
    ) -> Faces:
        """Returns the faces that it finds, the surest first, or one for each box, in order.

        Args:
            image: A path, a PIL image or an RGB array.
            boxes: `"find"`, `"whole"` for an image of one face, or `[N, 4]` as `x0, y0, x1, y1`.
                By default `"find"` if the model has a finder, and else `"whole"`.
        """
        pixels = read_image(image)
        if boxes is None or isinstance(boxes, str):
            return self.predict_many([pixels], [self.mode(boxes)])[0]
        name = "image" if isinstance(image, Image.Image | np.ndarray) else f"{image!s:.200}"
        return self.predict_many([pixels], [checked_boxes(boxes, pixels, name)])[0]

    def mode(self, name: str | None) -> Literal["find", "whole"]:
        """Returns what a name for `boxes` means to this model, or its default."""
        if name not in (None, "find", "whole"):
            raise LmkjaxError(f"boxes={name!r:.60}: expected 'find', 'whole' or [N, 4] boxes")
        if name == "find" and not self.finder:
            raise LmkjaxError("this model has no finder, so it finds no faces; give whole or boxes")
        return "find" if self.finder and name != "whole" else "whole"

    def predict_many(
        self, images: Sequence[Image.Image], asked: Sequence[Asked], min_belief: float = MIN_BELIEF
    ) -> list[Faces]:
        """Predicts for RGB images in one batch."""
        modes = [each if isinstance(each, str) else None for each in asked]
        searched = [image for image, mode in zip(images, modes, strict=True) if mode == "find"]
        found = iter(self.finder.find(searched) if self.finder else ())
        finds = [next(found) if mode == "find" else None for mode in modes]
        boxes = [
            find.boxes if find else crops.whole_box(image)[None] if mode else np.asarray(each)
            for image, each, mode, find in zip(images, asked, modes, finds, strict=True)
        ]
        owners = [index for index, each in enumerate(boxes) for _ in each]
        flat = np.concatenate([np.empty((0, 4)), *boxes])
        floors = [
            confidence_for(min_belief, find.scores) - RECROP_GAIN if find else np.zeros(len(each))
            for find, each in zip(finds, boxes, strict=True)
        ]
        located = self.locate(
            [images[i] for i in owners],
            [None if modes[i] == "whole" else box for i, box in zip(owners, flat, strict=True)],
            np.concatenate([[], *floors]),
        )
        everyone, results = Faces.of(located, flat), []
        for index, find in enumerate(finds):
            faces = everyone.only(np.equal(owners, index))
            if find:
                faces = replace(faces, scores=belief(find.scores, faces.scores))
                faces = faces.only(faces.scores >= min_belief)
                faces = faces.only(distinct(faces.squares, faces.scores))
            results.append(faces)
        return results

    def locate(
        self,
        images: Sequence[Image.Image],
        boxes: Sequence[np.ndarray | None],
        floors: np.ndarray | float = 0.0,
    ) -> Located:
        """Finds one face for each image and box, re-cropping as the crop rule needs."""
        if not images:
            count = len(self.scheme)
            return Located(*map(np.empty, [(0, count, 2), (0, count), (0, count), (0,), (0, 3)]))
        return locate(self.run, self.config, self.mean_shape, images, boxes, floors)

    def run(self, crops: Sequence[np.ndarray]) -> Answers:
        """Runs the network once on each crop of its input size."""
        return forward(self.config, self.scheme, self.precision)(self.on_devices, crops)

    @cached_property
    def digest(self) -> str:
        """A hash of the weights."""
        return digest(*(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(self.variables)))

    @cached_property
    def on_devices(self) -> Variables:
        """The variables, copied to every local device."""
        return devices.replicate(self.variables, jax.local_device_count())


def checked_boxes(boxes: ArrayLike, image: Image.Image, name: str) -> np.ndarray:
    """Returns a user's boxes as `[N, 4]`."""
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
