"""Training a finder, where the labelled faces are a small part of their photos."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from lmkjax.config import Config, FinderModel, NetworkConfig
from lmkjax.data import crops, tiles
from lmkjax.data.batches import Pool, batch_source, mixture
from lmkjax.data.store import Crop, refuse, stream_faces
from lmkjax.errors import LmkjaxError
from lmkjax.inference.finder import CLEAR_SCORE, SAME_FACE, Finder, finder_network
from lmkjax.inference.forward import random_variables
from lmkjax.inference.pretrained import imagenet_weights, with_encoder
from lmkjax.pipelines.labelled import Labelled
from lmkjax.pipelines.start import Start
from lmkjax.training.hourglass import train_hourglass
from lmkjax.training.optimisers import learning_rates
from lmkjax.training.steps import FinderStep

logger = logging.getLogger(__name__)

FOLDER = "finder"
EMPTY_SHARE = 0.25
"""The most of a batch that goes to tiles without a face."""
SMALLEST = 0.5
"""A finder looks for faces down to this share of the size of the labels' small ones."""
MAX_PHOTOS = 4000
"""A finder's tiles are held in memory, so it learns from at most this many photos of each kind."""
_SEED = 1000
"""Sets the finder's random numbers apart from those of every round."""


def first_finder(data: Labelled, start: Start, folder: Path) -> Finder | None:
    """Returns the teacher's finder, trained on the labels' photos, if they call for one."""
    config = data.config
    if not (config.finder and config.crop.boxes == "points" and data.training):
        return None
    sides = np.array([crops.square_round(crop.face.points)[2] for crop in data.training])
    sizes = np.array([crop.photo.size for crop in data.training])
    share = np.percentile(sides / sizes.max(axis=1), 25)
    if share >= config.finder.max_share:
        return None
    logger.info(
        "Training a finder too, as a quarter of the faces span under %.0f%% of their image. "
        "Leave it out with --set finder=null.",
        100 * share,
    )
    smallest = SMALLEST * np.percentile(sides / np.sqrt(sizes.prod(axis=1)), 5)
    untrained = untrained_finder(config.finder.network, round(smallest, 4), start, config.seed)
    return further_finder(untrained, data, [], folder, 0)


def untrained_finder(network: NetworkConfig, smallest: float, start: Start, seed: int) -> Finder:
    """Returns a finder with what weights `start` has for it: its own finder's, or an encoder."""
    inherited = start.model.finder if start.model else None
    if network.layers == "auto" and inherited:
        shape = inherited.config.network
        return Finder(inherited.variables, FinderModel(network=shape, smallest=smallest))
    if network.layers == "auto":
        network = network.model_copy(update={"layers": "resnet18" if start.encoder else "light"})
    variables = jax.device_get(random_variables(finder_network(network), jax.random.key(seed)))
    if network.layers == "resnet18":
        variables = with_encoder(variables, start.encoder or imagenet_weights())
    return Finder(variables, FinderModel(network=network, smallest=smallest))


def further_finder(
    finder: Finder, data: Labelled, pseudo: Sequence[Crop], folder: Path, number: int
) -> Finder:
    """Trains a finder on the photos of the labels and of a round's pseudo-labels."""
    assert data.config.finder
    scenes = tiles.padded(_scenes([*_thinned(data.training), *_thinned(pseudo)], finder.config))
    empty = [scene for scene in scenes if np.isnan(scene.points).all()]
    faced = [scene for scene in scenes if not np.isnan(scene.points).all()]
    share = None if len(empty) < EMPTY_SHARE * len(scenes) else 1 - EMPTY_SHARE
    pools = mixture(faced, empty, data.config.finder.batch_size, share)
    return train_finder(
        finder,
        pools,
        data.config,
        folder / FOLDER,
        number,
        lambda latest: _held_out_figures(latest, data.held_out),
    )


def train_finder(
    finder: Finder,
    pools: Sequence[Pool[tiles.Scene]],
    config: Config,
    folder: Path,
    number: int,
    validate: Callable[[Finder], Mapping[str, float]],
) -> Finder:
    """Trains a finder on pools of scenes, or carries on with that from `folder`."""
    assert config.finder
    seed, settings = (config.seed, _SEED + number), config.finder
    precision = config.runtime.precision
    trained = train_hourglass(
        "finder",
        FinderStep(settings.augment, config.optimiser, precision, finder.config.network),
        finder.variables,
        batches=batch_source(pools, seed),
        batch_size=settings.batch_size,
        rates=learning_rates(settings, len(pools[0][0]), settings.batch_size),
        seed=seed,
        validate=lambda latest: validate(Finder(latest, finder.config)),
        folder=folder,
        config=config,
    )
    return Finder(trained, finder.config)


def _thinned(store: Sequence[Crop]) -> list[Crop]:
    """Returns the faces of evenly spread photos, at most `MAX_PHOTOS` of them."""
    photos = list(dict.fromkeys(crop.face.image for crop in store))
    kept = set(photos[:: len(photos) // MAX_PHOTOS + 1])
    return [crop for crop in store if crop.face.image in kept]


def _photos(store: Sequence[Crop]) -> Iterator[tuple[Image.Image, np.ndarray]]:
    """Yields each photo of the faces, with their `[N, 3]` squares."""
    faults: list[LmkjaxError] = []
    stream = stream_faces([crop.face for crop in store], crops.TIGHT, faults)
    for _, group in groupby(chain.from_iterable(stream), lambda each: each[0].image):
        _, images, boxes = zip(*group, strict=True)
        yield images[0], crops.window_round(np.array(boxes), crops.TIGHT)
    refuse(faults)


def _scenes(store: Sequence[Crop], config: FinderModel) -> list[tiles.Scene]:
    return [scene for photo in _photos(store) for scene in tiles.cut_scenes(*photo, config)]


def _held_out_figures(finder: Finder, store: Sequence[Crop]) -> dict[str, float]:
    """Returns the percentage of the held-out faces that the finder has a box for."""
    found: list[bool] = []
    for image, faces in _photos(store):
        shared = crops.covered(crops.box_of(faces), finder.find([image], CLEAR_SCORE)[0].boxes)
        found.extend(each.any() for each in shared >= SAME_FACE)
    return {"val_found": 100 * float(np.mean(found))} if found else {}
