"""The end of a run: choosing between teacher and student, and writing the model and report."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from lmkjax import hosts
from lmkjax.data.pseudo_labels import PseudoLabels
from lmkjax.data.store import canvas_border
from lmkjax.inference.model import Model
from lmkjax.inference.model_file import save
from lmkjax.inference.scoring import Score, crop_errors, predict_crops, summarise
from lmkjax.inference.writers import write_coco
from lmkjax.pipelines.labelled import Labelled
from lmkjax.pipelines.run import Run
from lmkjax.pipelines.suggest import suggest
from lmkjax.report.page import Findings, write_report
from lmkjax.storage import atomic_write, format_tag, read_json, read_lines, write_json
from lmkjax.training.loop import METRICS_FILE

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """How a run ended.

    Attributes:
        delivered: `teacher`, `student` or `twostep`.
        verdict: Why that one, in a sentence.
        scores: The held-out score of each model and of the mean shape; empty if no face was held
            out. These faces chose the model, so quote a test set for an unbiased figure.
        model: The delivered model's file.
        report: The report's file.
        suggestions: The COCO file of the images to label next, if there are any.
        terms: The terms of the data that the model has learnt from, also through `init`.
    """

    delivered: str
    verdict: str
    scores: dict[str, Score]
    model: Path
    report: Path
    suggestions: Path | None = None
    terms: str = ""


_RESULT = TypeAdapter(Result)
_TITLES = {"teacher": "teacher", "student": "student", "twostep": "two-step model"}


def deliver(
    run: Run,
    data: Labelled,
    models: Mapping[str, Model],
    folders: Mapping[str, Sequence[Path]],
    sifted: PseudoLabels | None,
) -> Result:
    """Delivers the best of the models, given in the order trained, with their rounds' folders."""
    # A run without a student may gain one later, and is then delivered again.
    written = all(path.exists() for path in (run.result, run.model, run.report))
    if written and read_json(run.result)["models"] == list(models):
        logger.info("%s is finished already; nothing was changed.", run.folder)
    else:
        hosts.once(lambda: _write(run, data, models, folders, sifted))
    hosts.once(lambda: shutil.rmtree(run.crops, ignore_errors=True))
    return _RESULT.validate_python(read_json(run.result) | _files(run))


def _write(
    run: Run,
    data: Labelled,
    models: Mapping[str, Model],
    folders: Mapping[str, Sequence[Path]],
    sifted: PseudoLabels | None,
) -> None:
    predictions = {}
    *_, last = models.values()
    if data.held_out:
        predictions = {name: predict_crops(model, data.held_out) for name, model in models.items()}
        mean_shape = last.mean_shape + canvas_border(data.model.network.input_size)
        predictions["mean shape"] = np.stack([mean_shape] * len(data.held_out))
    errors = {
        name: crop_errors(last, data.held_out, prediction)
        for name, prediction in predictions.items()
    }
    scores = {name: summarise(each) for name, each in errors.items()}
    delivered, verdict = choose(list(models), scores)

    save(models[delivered], run.model)
    suggested = suggest(models[delivered], sifted, data) if sifted else []
    # A file that is there already may hold the user's corrections.
    if suggested and not run.suggestions.exists():
        with atomic_write(run.suggestions) as file:
            write_coco(file, last.scheme, suggested)
    findings = Findings(
        verdict=verdict,
        model=models[delivered],
        training_faces=len(data.training),
        held_out=data.held_out,
        prediction=predictions.get(delivered),
        errors={name: each.by[scores[name].normaliser] for name, each in errors.items()},
        point_errors={name: each.points for name, each in errors.items()},
        delivered=delivered,
        scores=scores,
        journals={name: _journal(rounds) for name, rounds in folders.items()},
        sifted=sifted,
        suggested=suggested,
    )
    write_report(run.report, findings)
    result = Result(delivered, verdict, scores, terms=models[delivered].terms, **_files(run))
    fields = _RESULT.dump_python(result, mode="json", exclude=set(_files(run)))
    write_json(run.result, format_tag("run") | {"models": list(models), **fields})


def _files(run: Run) -> dict[str, Any]:
    suggestions = run.suggestions if run.suggestions.exists() else None
    return {"model": run.model, "report": run.report, "suggestions": suggestions}


def _journal(rounds: Sequence[Path]) -> list[dict[str, Any]]:
    """Returns the metrics of a stage's rounds, with their steps counted through."""
    lines: list[dict[str, Any]] = []
    for folder in rounds:
        before = lines[-1]["step"] if lines else 0
        lines += [x | {"step": before + x["step"]} for x in read_lines(folder / METRICS_FILE)]
    return lines


def choose(models: list[str], scores: Mapping[str, Score]) -> tuple[str, str]:
    """Returns the name of the model to deliver, and the verdict."""
    alone = " There were no unlabelled images to train a student on." * (models == ["teacher"])
    if not scores:
        return models[-1], (
            f"Delivered the {_TITLES[models[-1]]}, unscored: there were too few labels to hold any "
            f"out, so its accuracy is unknown.{alone}"
        )
    best = min(models, key=lambda name: scores[name].nme)
    score = scores[best]
    others = [f"{other.nme:.2f}% for the {name}" for name, other in scores.items() if name != best]
    return best, (
        f"Delivered the {_TITLES[best]}: NME by {score.normaliser} {score.nme:.2f}% on "
        f"{score.faces} held-out faces, against {' and '.join(others)}.{alone}"
    )
