"""Choosing what the network sees, and how finely, from how the labels lie in their images."""

import logging
import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from lmkjax.config import Config, NetworkConfig
from lmkjax.data import crops
from lmkjax.data.photos import Photo
from lmkjax.data.records import Face
from lmkjax.data.store import stream_faces
from lmkjax.presets import load_config

logger = logging.getLogger(__name__)

SAMPLE = 200
MAX_SIZE_SPREAD = 0.35
"""The standard deviation of faces' log size above which images count as photos, not crops."""
MAX_WANDER = 0.5
"""The same for their centres, in the faces' own sides."""
MAX_SCENE_CHANGE = 8.0
"""A fixed camera's thumbnails differ from their median by no more grey levels, in most pixels."""
MIN_FIXED_SHARE = 0.125
"""Even before a fixed camera, a smaller subject that moves about is better found and cropped."""
SUBJECT_PIXELS, SHORT_SIDE_PIXELS = 40, 96
"""What a whole image's subject, and its shorter side, should span in the network's input."""


class Framing(NamedTuple):
    """Of N faces: the `[N, 3]` squares round their points, and their images."""

    squares: np.ndarray
    photos: Sequence[Photo]

    @classmethod
    def of(cls, faces: Sequence[Face]) -> "Framing":
        """Looks at a sample of the faces."""
        chunks = stream_faces(faces[:: len(faces) // SAMPLE + 1], crops.WHOLE, faults=[])
        seen = {face: Photo.of(face.image, image) for face, image, _ in chain.from_iterable(chunks)}
        squares = np.reshape([crops.square_round(face.points) for face in seen], (-1, 3))
        return cls(np.maximum(squares, [[-np.inf, -np.inf, 1]]), list(seen.values()))

    @property
    def sizes(self) -> np.ndarray:
        return np.array([photo.size for photo in self.photos])

    @property
    def shares(self) -> np.ndarray:
        """Each face's side over its image's longer side."""
        return self.squares[:, 2] / self.sizes.max(axis=1)

    @property
    def camera_is_fixed(self) -> bool:
        thumbnails = np.array([photo.thumbnail for photo in self.photos])
        change = np.median(abs(thumbnails - np.median(thumbnails, axis=0)))
        return len({photo.size for photo in self.photos}) == 1 and change <= MAX_SCENE_CHANGE


def framed(config: Config, faces: Sequence[Face], may_grow: bool) -> Config:
    """Returns a config with its crop rule settled, and if it `may_grow` its input size too."""
    if config.crop.boxes == "auto":
        rule, reason = choose_rule(faces)
        logger.info("Crop rule: %s, as %s. Set it with --boxes.", rule, reason)
        config = load_config(config, {"crop.boxes": rule})
    if may_grow and config.max_input_size and config.crop.boxes == "whole":
        size, reason = choose_size(faces, config.network, config.max_input_size)
        logger.info("Input size: %d, %s. Set it with --set network.input_size=N.", size, reason)
        config = load_config(config, {"network.input_size": size})
    return config


def choose_rule(faces: Sequence[Face]) -> tuple[str, str]:
    """Returns the crop rule that suits the faces, and the reason."""
    if not faces:
        return "whole", "there are no labels to draw boxes round"
    if len(faces[0].points) == 1:
        return "whole", "no box fits round one point"
    if len({face.image for face in faces}) < len(faces):
        return "points", "some images hold several faces"
    framing = Framing.of(faces)
    if framing.photos:
        if np.log(framing.shares).std() > MAX_SIZE_SPREAD:
            return "points", "the faces vary much in size"
        share = np.median(framing.shares)
        if len(framing.photos) > 2 and framing.camera_is_fixed and share >= MIN_FIXED_SHARE:
            return "whole", "the camera is fixed"
        if (framing.squares[:, :2] / framing.sizes).std(axis=0).max() > MAX_WANDER * share:
            return "points", "the faces vary much in place"
    return "whole", "the images frame their faces alike"


def choose_size(faces: Sequence[Face], network: NetworkConfig, most: int) -> tuple[int, str]:
    """Returns the input size for whole images, never below the network's own, and the reason."""
    framing = Framing.of(faces)
    needs = {"which is enough for these images": float(network.input_size)}
    if framing.photos:
        longer, shorter = framing.sizes.max(axis=1), framing.sizes.min(axis=1)
        aspect = np.median(longer / shorter)
        needs[f"as the images are {aspect:.1f} times as long as wide"] = SHORT_SIDE_PIXELS * aspect
        # The spread of a single point says nothing of its subject's size.
        if len(faces[0].points) > 1:
            share = np.median(framing.shares)
            needs[f"as the subject spans {share:.0%} of its image"] = SUBJECT_PIXELS / share
        most = min(most, int(np.median(longer)))
    reason = max(needs, key=needs.__getitem__)
    units = min(math.ceil(needs[reason] / network.unit - 0.01), most // network.unit)
    size = max(units * network.unit, network.input_size)
    return size, reason if size > network.input_size else next(iter(needs))
