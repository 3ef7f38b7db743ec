"""What each command calls and prints."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lmkjax
from lmkjax.errors import LmkjaxError, listing

if TYPE_CHECKING:
    from lmkjax.inference.scoring import Score
    from lmkjax.pipelines.delivery import Result

MAX_POINTS_SHOWN = 20


def _print_result(result: "Result") -> None:
    print(f"{result.verdict}\nModel:  {result.model}\nReport: {result.report}")
    if result.suggestions:
        print(f"Label these next: {result.suggestions}")
    if result.terms:
        print(f"Terms:  {result.terms}")


def _print_table(header: Sequence[str], rows: Mapping[str, Sequence[float]]) -> None:
    table = [["", *header]]
    for name, figures in rows.items():
        table.append([name, *(f"{x}" if isinstance(x, int) else f"{x:.2f}" for x in figures)])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for name, *cells in table:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="  ")


def _print_scores(scores: Mapping[str, "Score"]) -> None:
    last = list(scores.values())[-1]
    _print_table(
        ["faces", *(f"NME {by}" for by in last.nme_by), "FR 8", "FR 10", "AUC 8", "AUC 10"],
        {
            name: [
                score.faces,
                *(score.nme_by.get(by, float("nan")) for by in last.nme_by),
                *(score.failure_8, score.failure_10, score.auc_8, score.auc_10),
            ]
            for name, score in scores.items()
        },
    )
    print(f"In percent. Failure rate (FR) and area under the curve (AUC) are by {last.normaliser}.")


def _print_precision(scores: Mapping[str, "Score"], points_of: "Score") -> None:
    found = {name: score.precision for name, score in scores.items() if score.precision}
    rows = {name: [each.within_10, each.within_5, each.auc] for name, each in found.items()}
    _print_table(["within 10%", "within 5%", "AUC"], rows)
    if points_of.precision and len(points_of.precision.by_point) <= MAX_POINTS_SHOWN:
        print()
        _print_table(["within 10%", "within 5%"], points_of.precision.by_point)
    print("Precision: the share of points within that much of the crop's side, in percent.")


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
        summary = {"(total)": evaluation.total, "(mean position)": evaluation.mean_position}
        _print_scores(evaluation.paths | summary)
        print()
        _print_precision(evaluation.paths | summary, evaluation.total)


def _predict(**arguments: Any) -> None:
    tally = lmkjax.predict(**arguments)
    counts = {"images": tally.images, "frames": tally.frames}
    inputs = " and ".join(f"{count} {name}" for name, count in counts.items() if count)
    print(f"Wrote {tally.faces} faces of {inputs} to {tally.out}")
    if tally.overlays:
        print(f"Overlays: {tally.overlays}")
    if tally.skipped:
        raise LmkjaxError(f"skipped all or part of {len(tally.skipped)} inputs, named above")


def _check(**arguments: Any) -> None:
    from lmkjax.data.audit import describe_scheme

    results, sheet = lmkjax.check(**arguments)
    for each in results:
        counts = {"labelled faces": each.faces, "images": each.images, "frames": each.frames}
        usable = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        print(f"{each.path}: {usable or 'nothing that can be used'}")
        if each.scheme:
            print(f"Scheme: {describe_scheme(each.scheme)}")
            gaps = ", ".join(f"{name} in {count}" for name, count in each.missing.items())
            print(f"Missing points: {gaps or 'none'}")
        odd = {"Far from the mean shape": each.odd} if each.scheme else {}
        for title, lines in {"Faults": each.faults, "Duplicates": each.duplicates, **odd}.items():
            print(listing(f"{title}: {len(lines) or 'none'}", lines))
        print()
    if sheet:
        print(f"Contact sheet: {sheet}")
    if faults := [fault for each in results for fault in each.faults]:
        raise LmkjaxError(f"{len(faults)} faults, the first of them: {faults[0]}")


def _convert(**arguments: Any) -> None:
    print(f"Wrote {lmkjax.convert(**arguments)} faces to {arguments['out']}")


COMMANDS: dict[str, Callable[..., None]] = {
    "demo": _demo,
    "fit": lambda **arguments: _print_result(lmkjax.fit(**arguments)),
    "train-teacher": _train_teacher,
    "sift": _sift,
    "train-student": lambda **arguments: _print_result(lmkjax.train_student(**arguments)),
    "train-twostep": lambda **arguments: _print_result(lmkjax.train_twostep(**arguments)),
    "evaluate": _evaluate,
    "predict": _predict,
    "check": _check,
    "convert": _convert,
    "export": lambda **arguments: print(f"Wrote {lmkjax.export(**arguments)}"),
}
