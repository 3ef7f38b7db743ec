"""The manual's examples run, and it explains every setting."""

import re
import shutil
from pathlib import Path

from flax.traverse_util import flatten_dict

import lmkjax
from lmkjax.cli import main

DOCS = Path(__file__).parents[1] / "docs"


def test_the_python_examples_run(fitted, drawn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()
    shutil.copy(fitted.model, "run")
    for name in ("face.jpg", "group.jpg"):
        shutil.copy(drawn / "test" / "face0000.jpg", name)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL):
        exec(example, names)
    assert names["faces"].points.shape == (1, 68, 2)
    assert set(names["losses"]) == {"unlabelled", "source"}
    assert names["gradient"][12, 20, 0] < 0


def test_every_setting_is_explained():
    page = (DOCS / "configs.md").read_text()
    for *_, key in flatten_dict(lmkjax.load_config().model_dump()):
        assert f"{key}`" in page


def test_the_walk_through_runs(drawn, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lmkjax.convert(drawn / "labelled", "project/CollectedData_me.csv")
    shutil.copytree(drawn / "unlabelled", "unlabelled")
    commands = re.findall(r"^lmkjax (.*)", (DOCS / "your-data.md").read_text(), re.MULTILINE)
    for command in commands:
        assert main(command.split() + ["--config", str(tiny)] * command.startswith("fit")) == 0
    assert len(lmkjax.load("run2").seen) > len(lmkjax.load("run").seen)
    assert len(list(Path("drawn").iterdir())) == 80


def test_every_link_leads_somewhere():
    for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md"]:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [x.replace(",", "").replace(" ", "-") for x in headings], page
