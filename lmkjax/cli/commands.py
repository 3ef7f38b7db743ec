"""What each command calls and prints."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lmkjax
from lmkjax.errors import LmkjaxError

if TYPE_CHECKING:
    from lmkjax.inference.scoring import Score
    from lmkjax.pipelines.delivery import Result


def _print_result(result: "Result") -> None:
    print(f"{result.verdict}\nModel:  {result.model}\nReport: {result.report}")


def _print_scores(scores: Mapping[str, "Score"]) -> None:
    last = list(scores.values())[-1]
    table = [
        ["", "faces", *(f"NME {by}" for by in last.nme_by), "FR 8", "FR 10", "AUC 8", "AUC 10"]
    ]
    for name, score in scores.items():
        errors = [score.nme_by.get(by, float("nan")) for by in last.nme_by]
        figures = [*errors, score.failure_8, score.failure_10, score.auc_8, score.auc_10]
        table.append([name, str(score.faces), *(f"{figure:.2f}" for figure in figures)])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for name, *cells in table:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="  ")
    print(f"In percent. Failure rate (FR) and area under the curve (AUC) are by {last.normaliser}.")


def _demo(**arguments: Any) -> None:
    result, scores = lmkjax.demo(**arguments)
    print("On unseen drawn faces:")
    _print_scores(scores)
    print()
    _print_result(result)


def _train_teacher(**arguments: Any) -> None:
    lmkjax.train_teacher(**arguments)
    print(f"Teacher: {Path(arguments['out'], 'teacher', 'model.safetensors')}")


def _sift(**arguments: Any) -> None:
    labels = lmkjax.sift(**arguments)
    print(f"Kept {labels.kept.sum()} of {len(labels.kept)} images.\nPseudo-labels: {labels.path}")


def _evaluate(as_json: bool = False, **arguments: Any) -> None:
    evaluation = lmkjax.evaluate(**arguments)
    if as_json:
        # JSON has no NaN, which is the figure of a path where no face has the normaliser's points.
        strict = json.loads(json.dumps(asdict(evaluation)), parse_constant=lambda _: None)
        print(json.dumps(strict, indent=2))
    else:
        _print_scores({**evaluation.paths, "(total)": evaluation.total})


def _predict(**arguments: Any) -> None:
    tally = lmkjax.predict(**arguments)
    print(f"Wrote {tally.faces} faces of {tally.images} images to {arguments['out']}")
    if tally.skipped:
        raise LmkjaxError(f"skipped {len(tally.skipped)} images, named above")


COMMANDS: dict[str, Callable[..., None]] = {
    "demo": _demo,
    "fit": lambda **arguments: _print_result(lmkjax.fit(**arguments)),
    "train-teacher": _train_teacher,
    "sift": _sift,
    "train-student": lambda **arguments: _print_result(lmkjax.train_student(**arguments)),
    "evaluate": _evaluate,
    "predict": _predict,
}
