"""The report, as a browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

import lmkjax

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --window-size=1100,900 --dump-dom"""
PROBE = """<script>onload = () => document.title = JSON.stringify({
  first: document.querySelector("p").innerText,
  images: [...document.images].map(x => [x.alt, x.naturalWidth, x.src.slice(0, 5)]),
  headings: [...document.querySelectorAll("h2, h3")].map(x => x.innerText),
  captions: [...document.querySelectorAll("figcaption")].map(x => x.innerText),
  bold: document.querySelectorAll("b").length,
  overflow: document.documentElement.scrollWidth - innerWidth,
})</script>"""


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
def test_the_report_is_whole_and_names_stay_text(drawn, tiny, tmp_path):
    for number, image in enumerate(sorted((drawn / "unlabelled").iterdir())[:16]):
        shutil.copy(image, tmp_path / f"<b>{number}.jpg")
    images, half = sorted(tmp_path.iterdir()), {"sift.keep": 0.5}
    result = lmkjax.fit(
        drawn / "labelled", images, out=tmp_path / "run", config=tiny, overrides=half
    )
    page = tmp_path / "probed.html"
    page.write_text(result.report.read_text() + PROBE)
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path}/user", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", shown)[1]))

    assert seen["first"] == result.verdict
    assert all(width and source == "data:" for _, width, source in seen["images"])
    assert len({alt for alt, *_ in seen["images"]}) == 5
    parts = {"Error per point", "Worst held-out faces", "Kept", "Rejected", "Label these next"}
    assert parts <= set(seen["headings"])
    assert any("<b>" in caption for caption in seen["captions"])
    assert not seen["bold"]
    assert seen["overflow"] <= 0
