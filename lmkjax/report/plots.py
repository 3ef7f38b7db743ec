"""The report's plots. They use no global Matplotlib state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lmkjax.data.pseudo_labels import PseudoLabels

COLOURS = {
    "teacher": "#d9822b",
    "student": "#2b6fd9",
    "twostep": "#2b6fd9",
    "mean shape": "#8a8f98",
}
MAX_DOTS, MAX_BARS = 5000, 98

Journals = Mapping[str, Sequence[Mapping[str, Any]]]


def _axes(x: str, y: str, width: float = 4.8) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, 3.2), dpi=160, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def training_curve(journals: Journals, key: str, label: str) -> Figure:
    """Plots one metric of the stages, end to end."""
    figure, axes = _axes("step", label)
    offset = 0
    for stage, lines in journals.items():
        steps, values = np.array([(x["step"], x[key]) for x in lines if key in x]).reshape(-1, 2).T
        marker = "o" if len(steps) < 12 else ""
        axes.plot(steps + offset, values, color=COLOURS[stage], marker=marker, ms=3, label=stage)
        offset += lines[-1]["step"] if lines else 0
    axes.legend(frameon=False)
    return figure


def error_curve(errors: Mapping[str, np.ndarray], label: str) -> Figure:
    """Plots the share of faces at or below each error."""
    figure, axes = _axes(label, "held-out faces (%)")
    for name, each in errors.items():
        axes.ecdf(100 * each[np.isfinite(each)], color=COLOURS[name], label=name)
    reach = max(150 * float(np.nanpercentile(next(iter(errors.values())), 90)), 10.0)
    axes.set_xlim(0, reach)
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.0f}")
    axes.legend(frameon=False)
    return figure


def point_errors(errors: Mapping[str, Mapping[str, np.ndarray]]) -> Figure:
    """Plots each point's mean error under each trained model: of many points, the worst."""
    means = {
        model: {name: 100 * np.nanmean(x) for name, x in each.items() if np.isfinite(x).any()}
        for model, each in errors.items()
        if model != "mean shape"
    }
    *_, last = means.values()
    worst = set(sorted(last, key=last.__getitem__)[-MAX_BARS:])
    names = [name for name in last if name in worst]
    figure, axes = _axes("", "error (% of the crop)", min(4 + len(names) / 5, 10))
    width = 0.8 / len(means)
    for index, (model, each) in enumerate(means.items()):
        places = np.arange(len(names)) + width * (index + 0.5) - 0.4
        axes.bar(places, [each[name] for name in names], width, color=COLOURS[model], label=model)
    # A name is the user's text: no formula, and a number where the font lacks its letters.
    labels = [f"{n:.24}" if max(n) < "\u0530" else f"#{[*last].index(n) + 1}" for n in names]
    axes.set_xticks(range(len(names)), labels, rotation=90, fontsize=7, parse_math=False)
    axes.set_xlim(-0.7, len(names) - 0.3)
    axes.xaxis.grid(False)
    axes.legend(frameon=False, ncols=len(means), loc="lower right", bbox_to_anchor=(1, 1))
    return figure


def sift_scores(labels: PseudoLabels) -> Figure:
    """Plots the two scores of the unlabelled images, by verdict, and the cut."""
    figure, axes = _axes("chi-square confidence (higher is better)", "distance (lower is better)")
    scored = np.isfinite(labels.distance)
    shown = scored & ((np.cumsum(scored) - 1) % (scored.sum() // MAX_DOTS + 1) == 0)
    groups = [("rejected", ~labels.kept, "#d94a3d"), ("kept", labels.kept, "#2a9d5c")]
    for name, chosen, colour in groups:
        x, y = labels.confidence[chosen & shown], labels.distance[chosen & shown]
        axes.scatter(x, np.maximum(y, 1e-4), s=4, alpha=0.5, lw=0, color=colour, label=name)
    if labels.kept.any():
        # At each confidence, the greatest distance of any kept image that is no surer.
        order = np.argsort(labels.confidence[labels.kept])
        x = labels.confidence[labels.kept][order]
        y = np.maximum.accumulate(np.maximum(labels.distance[labels.kept][order], 1e-4))
        bottom = max(labels.distance[scored].min(), 1e-4)
        axes.step([x[0], *x], [bottom, *y], "k", where="post", lw=1, label="the cut")
    axes.set_yscale("log")
    axes.legend(frameon=False, markerscale=3)
    return figure
