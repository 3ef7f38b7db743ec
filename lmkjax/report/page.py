"""`report.html`: one self-contained page about a run."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
import yaml
from matplotlib.figure import Figure
from PIL import Image

from lmkjax.data.images import read_image
from lmkjax.data.pseudo_labels import UNREADABLE, PseudoLabels
from lmkjax.data.store import Crop
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Model
from lmkjax.inference.scoring import Score
from lmkjax.inference.writers import Prediction
from lmkjax.report import plots
from lmkjax.report.overlays import portrait
from lmkjax.storage import atomic_write

GALLERY = 6

Picture = tuple[str, str]
"""A data address and a caption."""


@dataclass(frozen=True)
class Findings:
    """What a report shows.

    Attributes:
        verdict: Which model was delivered, and why.
        model: That model.
        training_faces: How many labelled faces it learnt from.
        held_out: The validation faces.
        prediction: Its points for them, in their canvases.
        errors: Their errors under each candidate.
        point_errors: The same of each point, as shares of the crop's side.
        delivered: The key of the delivered model in `errors` and `scores`.
        scores: Each candidate's score on them.
        journals: Each stage's lines of metrics.
        sifted: The unlabelled images, if there were any.
        suggested: Those to label next.
    """

    verdict: str
    model: Model
    training_faces: int
    held_out: Sequence[Crop]
    prediction: np.ndarray | None
    errors: Mapping[str, np.ndarray]
    point_errors: Mapping[str, Mapping[str, np.ndarray]]
    delivered: str
    scores: Mapping[str, Score]
    journals: plots.Journals
    sifted: PseudoLabels | None
    suggested: Sequence[Prediction]


def write_report(path: Path, findings: Findings) -> None:
    """Writes the report. It embeds a few of the user's images, and loads nothing from outside."""
    curves = [plots.training_curve(findings.journals, "loss", "training loss")]
    accuracy: list[Figure] = []
    if findings.scores:
        label = f"NME by {findings.scores[findings.delivered].normaliser} (%)"
        curves.append(plots.training_curve(findings.journals, "val_nme", f"held-out {label}"))
        accuracy.append(plots.error_curve(findings.errors, label))
    sifted = findings.sifted
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = environment.get_template("report.html.jinja").render(
        run=findings,
        curves=map(_address, curves),
        accuracy=map(_address, accuracy),
        point_plot=findings.scores and _address(plots.point_errors(findings.point_errors)),
        held_out_galleries=_held_out_galleries(findings),
        sift_plot=sifted and _address(plots.sift_scores(sifted)),
        sift_galleries=_sift_galleries(sifted) if sifted else {},
        suggested_gallery=_suggested_gallery(findings),
        config=yaml.safe_dump(dict(findings.model.training), sort_keys=False, allow_unicode=True),
    )
    with atomic_write(path) as file:
        file.write(page)


def _address(picture: Figure | Image.Image) -> str:
    data = io.BytesIO()
    if isinstance(picture, Figure):
        kind = "png"
        picture.savefig(data, format=kind, metadata={"Software": None})
    else:
        kind = "jpeg"
        picture.save(data, kind, quality=88)
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def _held_out_galleries(findings: Findings) -> dict[str, list[Picture]]:
    if (prediction := findings.prediction) is None:
        return {}
    errors = findings.errors[findings.delivered]
    order = np.argsort(errors)[: np.isfinite(errors).sum()]
    count = min(GALLERY, (len(order) + 1) // 2)

    def picture(index: int) -> Picture:
        crop = findings.held_out[index]
        image = portrait(Image.fromarray(crop.canvas), prediction[index], findings.model.scheme)
        return _address(image), f"{100 * errors[index]:.1f}% {crop.face.image.name}"

    return {
        "Best held-out faces": [picture(index) for index in order[:count]],
        "Worst held-out faces": [picture(index) for index in order[::-1][:count]],
    }


def _suggested_gallery(findings: Findings) -> list[Picture]:
    scheme = findings.model.scheme
    return [
        (_address(portrait(read_image(path), faces.points[0], scheme)), path.name)
        for path, _, faces, *_ in findings.suggested[: 2 * GALLERY]
    ]


def _sift_galleries(labels: PseudoLabels) -> dict[str, list[Picture]]:
    def pictures(group: np.ndarray) -> Iterator[Picture]:
        """Yields images from the whole range of the group's confidence."""
        members = np.flatnonzero(group)[np.argsort(-labels.confidence[group])]
        chosen = np.zeros_like(group)
        chosen[members[np.linspace(0, len(members) - 1, min(GALLERY, len(members)), dtype=int)]] = 1
        for face, verdict in zip(labels.faces(chosen), labels.verdicts[chosen], strict=True):
            try:
                image = portrait(read_image(face.image), face.points, labels.scheme)
            except LmkjaxError:
                continue  # An image that has gone since the sift costs a picture, not the report.
            yield _address(image), f"{verdict}: {face.image.name}"

    rejected = ~labels.kept & (labels.verdicts != UNREADABLE)
    return {"Kept": list(pictures(labels.kept)), "Rejected": list(pictures(rejected))}
