"""Times lmkjax beside its peers, in one run.

    python benchmarks/peers cpu|gpu [CASE...] [--rounds N] [--together]

Each contestant has a process of its own. After one call that compiles, they take turns, and each
one's median counts. `--together` compiles all at once, which saves a GPU's time and inflates the
compile times. Install the peers with `pip install '.[peers]'`, and run it on an idle machine.
"""

import argparse
import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from PIL import Image
from workload import Workload

sys.path.append(str(Path(__file__).parents[1]))
from machine import describe, print_header, print_row

TORCH = ["in_torch:eager", "in_torch:compiled"]
TORCH_BF16 = [f"{way}-bf16" for way in TORCH]
ON_CPU = ["in_lmkjax:auto", "in_lmkjax:float32", *TORCH, *TORCH_BF16]
ON_GPU = ["in_lmkjax:bfloat16", "in_lmkjax:bfloat16-bare", *TORCH_BF16]
CASES = {
    "cpu": {
        "hourglass:light:480": ON_CPU,
        "hourglass:resnet18:160": ON_CPU,
        "twostep:light:3200": ["in_lmkjax:auto", *TORCH, *TORCH_BF16],
        "sift:light:1024": ["in_lmkjax:auto", "in_lmkjax:auto-bare", *TORCH, *TORCH_BF16],
        "scores:light:8": ["in_lmkjax:float32", *TORCH],
        "scores:paper:64": ["in_lmkjax:float32", *TORCH],
        "forward:light:1": ["in_lmkjax:float32", "in_lmkjax:onnx", *TORCH, *TORCH_BF16],
        "forward:light:64": ["in_lmkjax:float32", "in_lmkjax:onnx", *TORCH, *TORCH_BF16],
    },
    "gpu": {
        "product:paper:8192": ["in_torch:eager"],
        "hourglass:paper:480": ON_GPU,
        "twostep:paper:12800": ON_GPU,
        "sift:paper:6144": ON_GPU,
    },
}
"""Each case is a function, a network and a count of images. A contestant is a module and a way."""


def serve(case: str, contestant: str, images: str) -> None:
    """Runs a round for each line of standard input, and answers with a line of figures."""
    (function, network, items), (module, way) = case.split(":"), contestant.split(":")
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    began = time.perf_counter()
    make = getattr(importlib.import_module(module), function)
    run, *facts = make(Workload(network, int(items), Path(images)), way)
    while True:
        run()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps([time.perf_counter() - began, peak, *facts]), file=answers)
        if not sys.stdin.readline():
            return
        began = time.perf_counter()


class Process:
    """A contestant's process, and its answers so far. One that failed has none."""

    def __init__(self, case: str, contestant: str, images: Path) -> None:
        self.case, self.contestant, self.answers = case, contestant, []
        command = [sys.executable, __file__, "serve", case, contestant, str(images)]
        shared = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=shared
        )

    def listen(self) -> "Process":
        line = self.process.stdout.readline()
        self.answers = [*self.answers, json.loads(line)] if line else []
        return self

    def take_turn(self) -> None:
        if self.answers:
            self.process.stdin.write(b"\n")
            self.listen()

    @property
    def seconds(self) -> float:
        return statistics.median(answer[0] for answer in self.answers[1:])


def compare(rivals: list[Process], rounds: int) -> None:
    """Lets a case's contestants take turns, and prints their lines."""
    for _ in range(rounds):
        for rival in rivals:
            rival.take_turn()
    for rival in rivals:
        rival.process.communicate()
    done = [rival for rival in rivals if rival.answers]
    assert len({rival.answers[0][3] for rival in done}) <= 1, "the networks differ"
    flops = max((rival.answers[0][4] for rival in done), default=0)
    for rival in rivals:
        name = rival.contestant.removeprefix("in_")
        if rival not in done:
            print_row(rival.case, name, "failed", "", "", "", "")
            continue
        first, (_, peak, items, *_) = rival.answers[0][0], rival.answers[-1]
        rate, ours = items / rival.seconds, done[0].answers[0][2] / done[0].seconds
        cells = (f"{rate:.0f}", f"{ours / rate:.2f}", f"{rate * flops / 1e12:.3g}" if flops else "")
        print_row(rival.case, name, *cells, f"{first - rival.seconds:.0f}", f"{peak:.0f}")


def write_images(folder: Path, count: int) -> None:
    """Writes drawn faces of CelebA's size as JPEG files."""
    from lmkjax.data.drawn import write_faces
    from lmkjax.data.images import find_images

    write_faces(folder / "drawn", 32, 0, labelled=False, size=218)
    faces = [Image.open(path).crop((20, 0, 198, 218)) for path in find_images(folder / "drawn")]
    for number in range(count):
        faces[number % len(faces)].save(folder / f"{number:05}.jpg", quality=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=CASES)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="the starts of cases' names")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--together", action="store_true")
    options = parser.parse_args()
    wanted = tuple(options.cases) or ""
    cases = {case: each for case, each in CASES[options.device].items() if case.startswith(wanted)}

    print(f"{describe()}, PyTorch {version('torch')}")
    columns = ("a second", "ours over it", "TFLOP/s", "start and compile, s", "peak MB")
    print_header("case", "contestant", *columns)
    with tempfile.TemporaryDirectory() as scratch:
        images = Path(scratch)
        write_images(images, 6144)
        if options.together:
            started = [[Process(case, name, images) for name in cases[case]] for case in cases]
            ready = [[process.listen() for process in rivals] for rivals in started]
        else:
            ready = ([Process(c, name, images).listen() for name in cases[c]] for c in cases)
        for rivals in ready:
            compare(rivals, options.rounds)


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1:2] == ["serve"] else main()
