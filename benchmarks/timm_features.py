"""Compares the ImageNet encoder's features with timm's, which needs `torch` and `timm`.

    python benchmarks/timm_features.py IMAGE [--python PYTHON]

PYTHON is the interpreter that has them, if this one does not.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import flax.linen as nn
import numpy as np

import lmkjax
from lmkjax.data.images import read_image
from lmkjax.inference.pretrained import imagenet_model, imagenet_weights
from lmkjax.models.resnet import ResNet

IN_TIMM = """
import sys, numpy, timm, torch
model = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True).eval()
mean, std = (numpy.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))
images = torch.from_numpy((numpy.load(sys.argv[1]) - mean) / std).permute(0, 3, 1, 2)
numpy.savez(sys.argv[2], *(x.detach().permute(0, 2, 3, 1) for x in model(images)[1:4]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    images = np.float32(read_image(options.image).resize((128, 128)))[None] / 255

    config = lmkjax.load_config(overrides={"network.layers": "resnet18"}).model
    variables = imagenet_model(config, 0, imagenet_weights()).variables
    encoder = {name: tree["resnet"]["encoder"] for name, tree in variables.items()}
    ours = ResNet(3, partial(nn.BatchNorm, True)).apply(encoder, images)
    with tempfile.TemporaryDirectory() as scratch:
        given, features = Path(scratch, "images.npy"), Path(scratch, "features.npz")
        np.save(given, images)
        subprocess.run([options.python, "-c", IN_TIMM, given, features], check=True)
        for stage, (a, b) in enumerate(zip(ours, np.load(features).values(), strict=True), 1):
            print(f"stage {stage}: largest value {b.max():.1f}, difference {abs(a - b).max():.1e}")


if __name__ == "__main__":
    main()
