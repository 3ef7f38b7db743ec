"""Getting labels ready: their scheme, their crop rule, their crops and the held-out part."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter
from pathlib import Path

import numpy as np

from lmkjax.config import Config, ModelConfig, NetworkConfig
from lmkjax.core import naming
from lmkjax.core.schemes import Scheme
from lmkjax.data import audit
from lmkjax.data.folders import Paths, as_paths
from lmkjax.data.labels import in_scheme, read_labels, with_points
from lmkjax.data.records import Face
from lmkjax.data.shelf import shelved_faces
from lmkjax.data.sides import choose_scheme
from lmkjax.data.splits import apart_from, hold_out
from lmkjax.data.store import Crop, crops_digest, mean_shape, refuse
from lmkjax.errors import LmkjaxError, listing
from lmkjax.inference.forward import Variables
from lmkjax.inference.model import Model
from lmkjax.pipelines.framing import framed
from lmkjax.presets import load_config

logger = logging.getLogger(__name__)

SHOWN = 3


@dataclass(frozen=True)
class LabelFiles:
    """The faces of `--labels`, `--val` and `--source` as read, and the paths of each."""

    labels: list[Face]
    val: list[Face]
    source: list[Face]
    paths: dict[str, list[str]]

    @classmethod
    def read(cls, labels: Paths | None, val: Paths | None, source: Paths | None) -> "LabelFiles":
        given = {"labels": as_paths(labels), "val": as_paths(val), "source": as_paths(source)}
        faces = {name: read_labels(paths) if paths else [] for name, paths in given.items()}
        places = {name: [str(path.absolute()) for path in paths] for name, paths in given.items()}
        return cls(**faces, paths=places)


@dataclass(frozen=True)
class Labelled:
    """Labelled faces, cut out and split. Any of the three sets may be empty.

    Attributes:
        config: The run's config, with the crop rule settled.
        model: The part of it that the faces were cut for.
        scheme: The faces' scheme.
        training: The target's faces to learn from.
        held_out: Those to validate on.
        source: The faces of another kind to learn from, with the points that they lack missing.
        paths: Where each set was read from.
        shelf: The folder for sets of crops that would crowd memory.
    """

    config: Config
    model: ModelConfig
    scheme: Scheme
    training: list[Crop]
    held_out: list[Crop]
    source: list[Crop]
    paths: dict[str, list[str]]
    shelf: Path

    @property
    def digests(self) -> dict[str, str]:
        return {"labels": crops_digest(self.training), "validation": crops_digest(self.held_out)}

    def on_network(self, network: NetworkConfig) -> "Labelled":
        """Returns the same split of the labels, without the source, for another network."""
        layers = "light" if network.layers == "auto" else network.layers
        config = load_config(self.config, {"network": network.model_dump() | {"layers": layers}})
        faults: list[LmkjaxError] = []
        training, held_out = (
            shelved_faces([crop.face for crop in store], config.model, faults, self.shelf / name)
            for name, store in {"student": self.training, "student-val": self.held_out}.items()
        )
        refuse(faults)
        return replace(
            self, config=config, model=config.model, training=training, held_out=held_out, source=[]
        )

    def untrained(self, variables: Variables, faces: Sequence[Crop], parent: Model | None) -> Model:
        """Returns the model that a stage starts as. `faces` are the most like the target's."""
        terms, inherited = self.config.terms, parent.terms if parent else ""
        seen = frozenset(crop.photo.digest for crop in chain(self.training, self.source))
        return Model(
            variables,
            self.scheme,
            self.model,
            mean_shape(faces, self.model.network.input_size),
            terms=inherited if terms in inherited else f"{inherited} {terms}".strip(),
            training=self.config.model_dump(mode="json"),
            seen=seen.union(parent.seen if parent else ()),
        )


def prepare(
    files: LabelFiles,
    config: Config,
    start: Model | None,
    shelf: Path,
    model_of: Callable[[Config], ModelConfig] = attrgetter("model"),
    may_grow: bool = False,
) -> Labelled:
    """Checks, cuts and splits labels. Faces that `start` was trained on are never held out.

    The scheme and the crop rule are those of the labels, or else the source's, or else `start`'s.
    Large sets are mapped from `shelf`. With `may_grow`, the labels may call for a larger input.
    """
    leading = with_points(files.labels or files.source, config.points)
    scheme = _scheme(leading, config, start)
    owner = leading[0].origin if leading else "the model to start from"
    config = framed(config, leading, may_grow and bool(files.labels))
    model, seen = model_of(config), start.seen if start else frozenset()

    faults: list[LmkjaxError] = []
    val = in_scheme(files.val, scheme, owner, whole=True) if files.val else []
    source = in_scheme(files.source, scheme, owner, whole=False) if files.source else []
    training = shelved_faces(leading if files.labels else [], model, faults, shelf / "labels")
    held_out = shelved_faces(val, model, faults, shelf / "val")
    framing = _framing(training, model) if training else None
    source_crops = shelved_faces(source, model, faults, shelf / "source", like=framing)
    refuse(faults)
    if training:
        _audit(training, scheme, config.augment.mirror)
    if val:
        held_out = _unseen(held_out, training + source_crops, seen)
    else:
        training, held_out = hold_out(training, config.validation, config.seed, seen)
        source_crops = apart_from(source_crops, held_out)

    logger.info("%d labelled faces to train on, %d held out.", len(training), len(held_out))
    if source:
        shared = naming.shared_points(choose_scheme(files.source), scheme)
        given = "every point" if shared == scheme.points else ", ".join(shared)
        logger.info("%d source faces, which give %s.", len(source_crops), given)
    if not held_out:
        logger.warning(
            "Too few labels of different photos to hold any out, so accuracy will not be "
            "measured. Label more, or name a validation set with --val."
        )
    return Labelled(config, model, scheme, training, held_out, source_crops, files.paths, shelf)


def _scheme(leading: Sequence[Face], config: Config, start: Model | None) -> Scheme:
    if leading:
        scheme = choose_scheme(leading)
    elif start:
        scheme = naming.select(start.scheme, config.points)[0] if config.points else start.scheme
    else:
        raise LmkjaxError("nothing to learn the points from; give --labels or --source")
    logger.info("Scheme: %s.", audit.describe_scheme(scheme))
    return scheme


def _framing(training: Sequence[Crop], model: ModelConfig) -> np.ndarray:
    """Returns where the target's points lie in a crop, with those never labelled missing."""
    labelled = np.isfinite([crop.points for crop in training]).any(axis=0)
    return np.where(labelled, mean_shape(training, model.network.input_size), np.nan)


def _audit(store: Sequence[Crop], scheme: Scheme, mirror: bool) -> None:
    """Runs the checks of `lmkjax check`."""
    faces = [crop.face for crop in store]
    if mirror:
        audit.check_pairs(faces, scheme)
    found = {
        "repeat others": audit.duplicates(faces, [crop.photo for crop in store]),
        "are far from the mean shape": audit.odd_shapes(faces, scheme),
    }
    for fault, concerns in found.items():
        if concerns:
            heading = f"{len(concerns)} labelled faces {fault}; `lmkjax check` draws them:"
            logger.warning("%s", listing(heading, [each.text for each in concerns[:SHOWN]]))


def _unseen(named: list[Crop], training: list[Crop], seen: frozenset[str]) -> list[Crop]:
    apart = [crop for crop in apart_from(named, training) if crop.photo.digest not in seen]
    kept = set(apart)
    if twice := [crop.face.origin for crop in named if crop not in kept]:
        heading = (
            f"{len(twice)} validation faces are also in training, and are left out of the score:"
        )
        logger.warning("%s", listing(heading, twice))
    return apart
