"""The manual's examples run, and it explains every setting."""

import re
import shutil
from pathlib import Path

from flax.traverse_util import flatten_dict

import lmkjax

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
