"""The arguments of every command. Their names are those of the Python functions' parameters."""

import argparse
from importlib.metadata import version
from typing import Any


class _Set(argparse.Action):
    """Collects `KEY=VALUE` pairs, with values written as in a YAML file."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: Any, values: Any, _: str | None = None
    ) -> None:
        import yaml

        overrides = vars(namespace).setdefault(self.dest, {})
        for setting in values:
            key, equals, text = setting.partition("=")
            if not equals:
                parser.error(f"--set {setting}: expected KEY=VALUE, such as teacher.steps=500")
            try:
                overrides[key] = text if key == "terms" else yaml.safe_load(text)
            except yaml.YAMLError:
                parser.error(f"--set {setting}: cannot read the value")


def _paths(summary: str) -> dict[str, Any]:
    return {"nargs": "+", "action": "extend", "metavar": "PATH", "help": summary}


_OPTIONS: dict[str, dict[str, Any]] = {
    "--labels": _paths("labels: COCO, DeepLabCut, CVAT, YOLO pose, labelme, dlib, .pts and more"),
    "--source": _paths("labelled faces of another kind, such as humans for a model of cats"),
    "--unlabelled --unlabeled": _paths("images, folders, zip files, videos or tfds:NAME"),
    "--val": _paths("labels to validate on (default: a share of --labels)"),
    "--out": {"metavar": "RUN", "help": "the run's folder; given again, the run carries on"},
    "--from": {
        "dest": "from_run",
        "metavar": "RUN",
        "help": "the run with the teacher and its pseudo-labels (default: --out)",
    },
    "--model": {"metavar": "FILE", "help": "a model file, or a run's folder"},
    "--config": {
        "metavar": "NAME|FILE",
        "help": "default, adapt, no-labels, faces, large, paper, demo, or a YAML file",
    },
    "--points": {
        "nargs": "+",
        "action": "extend",
        "metavar": "NAME",
        "help": "only these points, such as right_eye left_eye nose (default: all)",
    },
    "--set": {
        "dest": "overrides",
        "nargs": "+",
        "action": _Set,
        "metavar": "KEY=VALUE",
        "help": "config values, such as teacher.steps=500 sift.keep=0.5",
    },
    "--boxes": {
        "choices": ["points", "whole"],
        "help": "crop round the points, or take the whole image (default: chosen from the labels)",
    },
    "--init": {
        "metavar": "imagenet[:FOLDER]|faces|none|MODEL",
        "help": "the weights to start from (default: imagenet, or faces without --labels)",
    },
    "--seed": {"type": int, "metavar": "N", "help": "the seed of all random choices"},
    "--distributed": {
        "action": "store_true",
        "help": "work as one with the other processes of a SLURM or MPI job, or a TPU pod",
    },
    "--coordinator": {"metavar": "HOST:PORT", "help": "or: the address of the first process"},
    "--processes": {"type": int, "metavar": "N", "help": "with --coordinator, their count"},
    "--process-id": {"type": int, "metavar": "I", "help": "and this one's number, from 0"},
    "--json": {"action": "store_true", "dest": "as_json", "help": "print JSON, not a table"},
}


def parser() -> argparse.ArgumentParser:
    """Returns the parser. An option that is left out is absent, so the library's default holds."""
    top = argparse.ArgumentParser(
        prog="lmkjax",
        description="Landmark detectors from a few labelled images and many unlabelled ones.",
    )
    top.add_argument("--version", action="version", version=f"lmkjax {version('lmkjax')}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, required: str, optional: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        for spelling, settings in _OPTIONS.items():
            flags = spelling.split()
            if flags[0] in f"{required} {optional}".split():
                sub.add_argument(*flags, required=flags[0] in required.split(), **settings)
        return sub

    hosts = "--distributed --coordinator --processes --process-id"
    data = "--labels --source --unlabelled --val"
    training = f"{data} --config --set --points --boxes --seed {hosts}"
    command("demo", "run the whole method on faces that it draws", "", "--out --set")
    command(
        "fit",
        "train a teacher, sift, train a student, and deliver the better",
        "--out",
        f"{training} --init",
    )
    command("train-teacher", "train on the labels and the source", "--out", f"{training} --init")
    command(
        "sift",
        "label and score unlabelled images, or judge their stored scores again",
        "--out",
        f"--unlabelled --model --config --set {hosts}",
    )
    command(
        "train-student",
        "train on the labels and the kept pseudo-labels, and deliver",
        "--out",
        f"--from --labels --val --config --set {hosts}",
    )
    command(
        "train-twostep",
        "train the two-step network: reconstruct the target, and regress the source's points",
        "--out",
        training,
    )
    command("evaluate", "score a model on labelled faces", "--model --labels", "--points --json")
    predict = command(
        "predict",
        "mark the faces of photos and video (default: 68 points of humans)",
        "",
        "--model",
    )
    predict.add_argument("inputs", nargs="+", metavar="INPUT", help="images, videos or folders")
    predict.add_argument(
        "--out",
        metavar="FILE",
        help="a .json (COCO) or .csv file (default: JSON and overlays in a new folder)",
    )
    predict.add_argument(
        "--boxes",
        metavar="find|whole|FILE",
        help="find the faces (default, if the model can), take one an image, or read their boxes",
    )
    predict.add_argument("--overlays", metavar="FOLDER", help="also draw the points on the inputs")
    predict.add_argument(
        "--no-smooth", dest="smooth", action="store_false", help="leave a video's points as found"
    )
    export = command("export", "write a model as ONNX (default: the bundled one)", "", "--model")
    export.add_argument("--out", required=True, metavar="FILE", help="an .onnx file")
    check = command("check", "count, check and draw labels or unlabelled images", "", "")
    check.add_argument("paths", nargs="+", metavar="PATH", help="labels, images, zips or videos")
    check.add_argument(
        "--out", metavar="FILE", help="the contact sheet (default: lmkjax-check.jpg)"
    )
    convert = command("convert", "write labels in another format", "", "")
    convert.add_argument("labels", nargs="+", metavar="IN", help="labels of any format")
    convert.add_argument(
        "out",
        metavar="OUT",
        help=".json (COCO), .xml (dlib), .csv (DeepLabCut), or a folder (.pts)",
    )
    return top
