"""Input past a stated limit is refused, under a cap on memory and time."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from PIL import Image

PROGRAM = """
import json, resource, sys
import lmkjax.pipelines.check as module

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
found = module.check(sys.argv[1:])[0]
print(json.dumps({each.path.name: each.faults for each in found}))
"""


def write_all(folder):
    Image.new("1", (1, 1)).save(folder / "wide.png")
    png = bytearray((folder / "wide.png").read_bytes())
    png[16:24] = struct.pack(">II", 50_000, 50_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (folder / "wide.png").write_bytes(png)
    for name in ("big.json", "big.xml", "big.csv", "big.yaml"):
        with (folder / name).open("wb") as file:
            file.truncate(10**9)
    for name, size in {"member.zip": 6 * 10**8, "swollen.zip": 4 * 10**9}.items():
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("a.png", png)
            archive.infolist()[0].file_size = size
    parts = "".join(f"<part name='{n}' x='1' y='1'/>" for n in range(2000))
    texts = {
        "deep.json": "[" * 10**6,
        "deep.xml": "<dataset>" * 10**6,
        "deep.yaml": "kpt_shape: " + "[" * 10**4,
        "entity.xml": "<!DOCTYPE dataset [<!ENTITY a 'a'>]><dataset>&a;</dataset>",
        "points.xml": f"<dataset><image file='a.png'><box>{parts}</box></image></dataset>",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_each_refusal_names_its_file_and_the_limit(tmp_path):
    write_all(tmp_path)
    names = sorted(path.name for path in tmp_path.iterdir())
    command = [sys.executable, "-c", PROGRAM, *names]
    done = subprocess.run(command, cwd=tmp_path, timeout=60, check=True, stdout=subprocess.PIPE)
    faults = json.loads(done.stdout)
    for name in names:
        [fault] = faults[name]
        assert name in fault
        assert "limit" in fault
