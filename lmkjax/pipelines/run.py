"""A run's folder: where things lie in it, and the guards that keep it from being overwritten."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from flax.traverse_util import flatten_dict

from lmkjax import hosts
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model_file import FILE_NAME
from lmkjax.storage import PathLike, check_format, format_tag, read_json, write_json

RECIPE_FILE = "recipe.json"
PSEUDO_LABELS_FILE = "pseudo_labels.jsonl"


class Run:
    """The paths of a run."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.teacher = self.folder / "teacher"
        self.sift = self.folder / "sift"
        self.student = self.folder / "student"
        self.twostep = self.folder / "twostep"
        self.frames = self.folder / "frames"
        self.crops = self.folder / ".crops"
        self.pseudo_labels = self.sift / PSEUDO_LABELS_FILE
        self.model = self.folder / FILE_NAME
        self.report = self.folder / "report.html"
        self.result = self.folder / "result.json"
        self.suggestions = self.folder / "label_next.json"

    def sift_of(self, number: int) -> Path:
        """Returns the folder of a round's pseudo-labels. Rounds count from 1."""
        return self.sift if number == 1 else self.folder / f"sift-{number}"

    def student_of(self, number: int, rounds: int) -> Path:
        """Returns the folder of a round's student."""
        return self.student if number == rounds else self.folder / f"student-{number}"

    @property
    def students(self) -> list[Path]:
        """The folders of the students that have been started."""
        return [path.parent for path in self.folder.glob(f"student*/{RECIPE_FILE}")]

    def own_defaults(self) -> dict[str, Any]:
        """Returns the settings of a run that another release began, whose defaults may differ."""
        folders = (self.twostep, self.teacher, self.folder)
        records = [read_record(folder) for folder in folders if (folder / RECIPE_FILE).exists()]
        if all(record.get("release") == version("lmkjax") for record in records):
            return {}
        return {"finder": None, "max_input_size": None, **records[-1]["recipe"]}

    @contextmanager
    def locked(self, twostep: bool = False) -> Iterator[None]:
        """Keeps other processes out, and refuses a folder that holds another kind of run's work."""
        if self.folder.is_file():
            raise LmkjaxError(f"{self.folder}: a file, but --out is a folder")
        hourglasses = [self.teacher, *self.students]
        ours, others = ([self.twostep], hourglasses) if twostep else (hourglasses, [self.twostep])
        if any((stage / RECIPE_FILE).exists() for stage in others):
            raise LmkjaxError(f"{self.folder}: holds a run of the other method; give another --out")
        if not any((stage / RECIPE_FILE).exists() for stage in ours):
            for path in filter(Path.exists, (self.model, self.report, self.result)):
                raise LmkjaxError(f"{path}: would be overwritten; give another --out")
        lock = FileLock(self.folder / ".lock", timeout=0)

        def acquire() -> None:
            try:
                lock.acquire()
            except Timeout:
                raise LmkjaxError(f"{self.folder}: another lmkjax is working in it") from None

        hosts.once(acquire)
        try:
            yield
        finally:
            lock.release()


def claim(folder: Path, recipe: Mapping[str, Any], **notes: Any) -> None:
    """Records what a folder's contents are made from, or checks that it is the same as before.

    `notes` are stored beside the recipe, and not compared.
    """
    if not (folder / RECIPE_FILE).exists():
        record = {"release": version("lmkjax"), "recipe": recipe, **notes}
        hosts.once(lambda: write_json(folder / RECIPE_FILE, format_tag("run") | record))
        return
    before, now = (flatten_dict(dict(r), sep=".") for r in (read_record(folder)["recipe"], recipe))
    changes = [
        f"other {key.removeprefix('inputs.')}"
        if key.startswith("inputs.")
        else f"{key} = {before[key]}, not {now[key]}"
        for key in now
        if key in before and before[key] != now[key]
    ]
    if changes:
        raise LmkjaxError(
            f"{folder} holds a run with {'; '.join(changes[:4])}. "
            "Nothing was overwritten; give another --out"
        )


def claim_stage(folder: Path, recipe: Mapping[str, Any], **notes: Any) -> None:
    """As `claim`, for a folder that must hold nothing but the stage's own files."""
    if not (folder / RECIPE_FILE).exists() and any(folder.glob("[!.]*")):
        raise LmkjaxError(f"{folder}: holds files that are not of this run; give another --out")
    claim(folder, recipe, **notes)


def read_record(folder: Path) -> dict[str, Any]:
    """Returns what `claim` stored in a folder."""
    record = read_json(folder / RECIPE_FILE)
    check_format(record, "run", folder / RECIPE_FILE)
    return dict(record)
