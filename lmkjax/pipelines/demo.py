"""The whole method on faces that it draws itself."""

import logging
from pathlib import Path

from lmkjax.data.drawn import write_faces
from lmkjax.errors import LmkjaxError
from lmkjax.inference.scoring import Score
from lmkjax.pipelines.delivery import Result
from lmkjax.pipelines.evaluate import evaluate
from lmkjax.pipelines.fit import fit
from lmkjax.pipelines.run import Run
from lmkjax.pipelines.settings import Overrides
from lmkjax.storage import PathLike

logger = logging.getLogger(__name__)

FACES = {"labelled": 24, "validation": 40, "unlabelled": 800, "test": 200}


def demo(
    out: PathLike = "lmkjax-demo", *, overrides: Overrides | None = None
) -> tuple[Result, dict[str, Score]]:
    """Draws faces into `out/drawn-faces`, and fits a model to them in `out`.

    Returns the run's result, and the scores of teacher and student on faces that played no part
    in training or in the choice between them.
    """
    run = Run(out)
    drawn = run.folder / "drawn-faces"
    if not drawn.exists() and any(run.folder.glob("[!.]*")):
        raise LmkjaxError(f"{run.folder}: holds files that are not the demo's; give another --out")
    logger.info("Drawing %s faces.", ", ".join(f"{count} {name}" for name, count in FACES.items()))
    sets: dict[str, Path] = {
        name: write_faces(drawn / name, count, seed, labelled=name != "unlabelled")
        for seed, (name, count) in enumerate(FACES.items())
    }
    result = fit(
        sets["labelled"],
        sets["unlabelled"],
        val=sets["validation"],
        out=out,
        config="demo",
        overrides=overrides,
    )
    stages = (run.teacher, run.student)
    return result, {stage.name: evaluate(stage, sets["test"]).total for stage in stages}
