"""Getting labels ready: their scheme, their crop rule, their crops and the held-out part."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from lmkjax.config import Config, CropConfig, load_config
from lmkjax.core.schemes import Scheme
from lmkjax.data.crops import points_box
from lmkjax.data.folders import Paths, as_paths
from lmkjax.data.labels import check_scheme, choose_scheme, read_labels
from lmkjax.data.records import Face
from lmkjax.data.splits import apart_from, hold_out
from lmkjax.data.store import Crop, canvas_border, crops_digest, cut_faces, refuse, stream_faces
from lmkjax.errors import LmkjaxError, listing
from lmkjax.inference.model import Model

logger = logging.getLogger(__name__)

RULE_SAMPLE = 200
MAX_SIZE_SPREAD = 0.35
"""The standard deviation of faces' log size above which images count as photos, not crops."""


@dataclass(frozen=True)
class Labelled:
    """Labelled faces, cut out and split.

    Attributes:
        config: The run's config, with the crop rule settled.
        scheme: The faces' scheme.
        training: The faces to learn from.
        held_out: The faces to validate on; there may be none.
        sources: The paths that `labels` and `val` were read from.
    """

    config: Config
    scheme: Scheme
    training: list[Crop]
    held_out: list[Crop]
    sources: dict[str, list[str]]

    @property
    def mean_shape(self) -> np.ndarray:
        """The training faces' mean points in a crop. One that is never labelled is central."""
        points = np.ma.masked_invalid([crop.points for crop in self.training])
        mean = np.asarray(points.mean(axis=0).filled(points.mean()), np.float32)
        return mean - canvas_border(self.config.network.input_size)

    @property
    def digests(self) -> dict[str, str]:
        return {"labels": crops_digest(self.training), "validation": crops_digest(self.held_out)}


def prepare(labels: Paths, val: Paths | None, config: Config, start: Model | None) -> Labelled:
    """Reads, checks and splits labels. Faces that `start` was trained on are never held out."""
    faces = read_labels(labels)
    named = read_labels(val) if val else []
    scheme = choose_scheme(faces)
    if start:
        check_scheme(faces, start.scheme, "the model to start from")
    if named:
        check_scheme(named, scheme, faces[0].origin)
    pairs = len(scheme.mirror_pairs)
    mirroring = f"{pairs} mirror pairs" if pairs else "no known mirror pairs, so no mirroring"
    logger.info("Scheme: %s, %s.", scheme, mirroring)
    if config.crop.boxes == "auto":
        rule, reason = choose_rule(faces)
        logger.info("Crop rule: %s, as %s. Set it with --boxes.", rule, reason)
        config = load_config(config, {"crop.boxes": rule})

    faults: list[LmkjaxError] = []
    store, named_store = (cut_faces(each, config.model, faults) for each in (faces, named))
    refuse(faults)
    seen = start.seen if start else frozenset()
    if named:
        training, held_out = store, _unseen(named_store, store, seen)
    else:
        training, held_out = hold_out(store, config.validation, config.seed, seen)
    logger.info("%d labelled faces to train on, %d held out.", len(training), len(held_out))
    if not held_out:
        logger.warning(
            "Too few labels of different photos to hold any out, so accuracy will not be "
            "measured. Label more, or name a validation set with --val."
        )
    given = {"labels": labels, "val": val}
    sources = {name: [str(p.absolute()) for p in as_paths(paths)] for name, paths in given.items()}
    return Labelled(config, scheme, training, held_out, sources)


def choose_rule(faces: Sequence[Face]) -> tuple[str, str]:
    """Returns the crop rule that suits the faces, and the reason."""
    if len(faces[0].points) == 1:
        return "whole", "no box fits round one point"
    if len({face.image for face in faces}) < len(faces):
        return "points", "some images hold several faces"
    sample = faces[:: len(faces) // RULE_SAMPLE + 1]
    chunks = stream_faces(sample, CropConfig(boxes="whole", margin=1), faults=[])
    shares = [
        max(np.ptp(points_box(face.points).reshape(2, 2), axis=0).max(), 1) / max(image.size)
        for face, image, _ in chain.from_iterable(chunks)
    ]
    if shares and np.std(np.log(shares)) > MAX_SIZE_SPREAD:
        return "points", "the faces vary much in size"
    return "whole", "the images frame their faces alike"


def _unseen(named: list[Crop], training: list[Crop], seen: frozenset[str]) -> list[Crop]:
    apart = [crop for crop in apart_from(named, training) if crop.photo.digest not in seen]
    kept = set(apart)
    if twice := [crop.face.origin for crop in named if crop not in kept]:
        heading = (
            f"{len(twice)} validation faces are also in training, and are left out of the score:"
        )
        logger.warning("%s", listing(heading, twice))
    return apart
