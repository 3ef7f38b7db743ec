"""Files written in each released format version still open, whole."""

from pathlib import Path

import chex
import jax
import numpy as np

import lmkjax
from lmkjax.data.pseudo_labels import PseudoLabels
from lmkjax.pipelines.settings import later_config
from lmkjax.training.checkpoints import Checkpoints
from lmkjax.training.steps import HeatmapStep

STORED = Path(__file__).parent / "stored" / "v1"


def test_a_stored_model_gives_its_stored_pseudo_labels():
    model = lmkjax.load(STORED / "model.safetensors")
    labels = PseudoLabels.read(STORED / "pseudo_labels.jsonl")
    (row,) = labels.rows()
    assert (labels.scheme, labels.counts, len(model.seen)) == (model.scheme, {"kept": 1}, 40)
    points = model.predict(STORED / row["image"]).points[0]
    assert np.linalg.norm(points - row["points"], axis=1).mean() < 0.25


def test_a_stored_checkpoint_restores():
    model = lmkjax.load(STORED / "model.safetensors")
    step = HeatmapStep.of(lmkjax.load_config(overrides=model.training), model.scheme)
    blank = step.initial_state(jax.tree.map(np.zeros_like, model.variables))
    steps, state = Checkpoints(STORED / "checkpoints").restore(blank)
    assert steps == model.training["teacher"]["steps"]
    chex.assert_trees_all_equal(state.average, model.variables)


def test_a_stored_models_later_stages_take_nothing_from_newer_defaults():
    config = later_config(None, None, lmkjax.load(STORED / "model.safetensors"))
    assert (config.student.rounds, config.student.denoise, config.augment.bend) == (1, False, 0)


def test_a_stored_finder_gives_its_stored_faces():
    folder = STORED.with_name("v2")
    model = lmkjax.load(folder / "model.safetensors")
    stored = [row["points"] for row in PseudoLabels.read(folder / "pseudo_labels.jsonl").rows()]
    found = model.predict(folder / "two.jpg").points
    assert len(found) >= 2
    gaps = np.linalg.norm(found[:2, None] - np.array(stored)[None], axis=-1).mean(axis=-1)
    assert gaps.min(axis=1).max() < 0.5
