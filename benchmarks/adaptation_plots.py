"""The precision curves of the adaptation benchmark: the paper's Figure 3, with `fit` beside it."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

STYLES = {
    "mean position": {"color": "#8a8f98", "linestyle": ":"},
    "ConvNet, source": {"color": "#2a9d5c"},
    "ConvNet, target": {"color": "#d94a3d"},
    "two-step": {"color": "#2b6fd9"},
    "fit": {"color": "#1d2330", "linewidth": 2.2},
}
ON_EVERY_PANEL = ("mean position", "ConvNet, source")


def plot_curves(rows: list[dict], path: Path) -> None:
    """Draws a panel for each species and count of labels."""
    species = list(dict.fromkeys(row["species"] for row in rows))
    counts = sorted({row["labels"] for row in rows if row["method"] == "two-step"})
    figure = Figure(figsize=(10, 6.8), dpi=100, layout="constrained")
    grid = figure.subplots(len(species), len(counts), sharey=True, squeeze=False)
    lines = {}
    for (i, j), axes in np.ndenumerate(grid):
        own = [row for row in rows if row["species"] == species[i] and row["method"] in STYLES]
        if not any(row["labels"] == counts[j] for row in own):
            axes.set_visible(False)
            continue
        for row in own:
            if row["labels"] == counts[j] or row["method"] in ON_EVERY_PANEL:
                style = STYLES[row["method"]]
                (lines[row["method"]],) = axes.plot(range(0, 101, 5), row["curve"], **style)
        axes.set(title=f"{species[i]}s, {counts[j]} labels", xlim=(0, 40), ylim=(0, 101))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.supxlabel("threshold (% of the image's side)")
    figure.supylabel("points within it (%)")
    figure.legend(lines.values(), lines, loc=(0.62, 0.12), frameon=False)
    figure.savefig(path, metadata={"Software": None})
