"""The peers' side in PyTorch: channels last, fused optimisers, and workers for the images.

A way is `eager` or `compiled`, with `-bf16` for autocast. On a GPU, compiling includes CUDA graphs.
"""

import os
from collections.abc import Callable
from itertools import islice
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
import torch_networks as networks
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.flop_counter import FlopCounterMode
from workload import Contestant, Workload, canvases

from lmkjax.config import AugmentConfig
from lmkjax.core.schemes import IBUG_68

GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
WORKERS = min(max(len(os.sched_getaffinity(0)) - 2, 1), 12)
torch.backends.cudnn.benchmark = True
cv2.setNumThreads(0)


def placed(network: nn.Module) -> nn.Module:
    return network.to(DEVICE, memory_format=torch.channels_last)


def in_way(function: Callable[..., Any], way: str) -> Callable[..., Any]:
    def cast(*arguments: Tensor) -> Any:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=way.endswith("bf16")):
            return function(*arguments)

    if not way.startswith("compiled"):
        return cast
    compiled = torch.compile(cast, mode="reduce-overhead" if GPU else None, dynamic=False)

    def call(*arguments: Tensor) -> Any:
        torch.compiler.cudagraph_mark_step_begin()
        return compiled(*arguments)

    return call


def flops(call: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        call()
    return counter.get_total_flops()


def trained_weights(network: nn.Module) -> list[Tensor]:
    return [weight for weight in network.parameters() if weight.requires_grad]


def count(network: nn.Module) -> int:
    return sum(weight.numel() for weight in trained_weights(network))


def loader(data: Dataset, batch_size: int) -> DataLoader:
    return DataLoader(
        data, batch_size, num_workers=WORKERS, pin_memory=GPU, persistent_workers=True
    )


def on_device(batch: list[Tensor]) -> list[Tensor]:
    return [each.to(DEVICE, non_blocking=True) for each in batch]


class Views(Dataset):
    """Endless turned, zoomed, mirrored and covered faces, with a colour change for each."""

    def __init__(self, size: int, config: AugmentConfig) -> None:
        self.size, self.config, self.order = size, config, IBUG_68.mirror_order
        self.canvases, self.points = canvases(size, len(IBUG_68))

    def __len__(self) -> int:
        return 10**8

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        draw, size, limits = np.random.default_rng(index).uniform(-1, 1, 16), self.size, self.config
        canvas, points = (each[index % len(each)] for each in (self.canvases, self.points))
        middle = (len(canvas) - 1) / 2
        zoom = (1 + limits.scale) ** draw[1]
        matrix = cv2.getRotationMatrix2D((middle, middle), limits.rotation * draw[0], zoom)
        matrix[:, 2] += (size - 1) / 2 - middle + limits.shift * size * draw[2:4]
        if draw[4] > 0:
            matrix[0], points = [0, 0, size - 1] - matrix[0], points[self.order]
        image = cv2.warpAffine(canvas, matrix, (size, size))
        if abs(draw[5]) < limits.occlusion:
            x, y, side = (abs(draw[6:9]) * size / 2).astype(int)
            image[y : y + side, x : x + side] = 255 * abs(draw[9])
        points = points @ matrix[:, :2].T + matrix[:, 2]
        return image, points.astype(np.float32), (limits.colour * draw[10:]).astype(np.float32)


def coloured(pixels: Tensor, draws: Tensor) -> Tensor:
    image, draws = pixels.permute(0, 3, 1, 2) / 255, draws[..., None, None]
    image = torch.lerp(image.mean(1, keepdim=True), image, (1 + 3 * draws[:, :1]).relu())
    image = (image - 0.5) * (1.5 * draws[:, 1:2]).exp() + 0.5 + 0.5 * draws[:, 2:3]
    return (image * (1 + 0.3 * draws[:, 3:])).clamp(0, 1)


def hourglass(work: Workload, way: str) -> Contestant:
    config = work.config
    network = placed(networks.StackedHourglass(config.network, len(IBUG_68)))
    weights, size = trained_weights(network), config.optimiser.batch_size
    average = [weight.detach().clone() for weight in weights]
    if config.optimiser.name == "adamw":
        optimiser = torch.optim.AdamW(weights, 1e-4, fused=True)
    else:
        optimiser = torch.optim.RMSprop(weights, 1e-4, foreach=True)
    segments = torch.tensor(IBUG_68.segments, device=DEVICE, dtype=torch.long)
    batches = map(on_device, loader(Views(config.network.input_size, config.augment), size))

    def loss(pixels: Tensor, points: Tensor, draws: Tensor) -> Tensor:
        cells = (points + 0.5) / 4 - 0.5
        target = networks.targets(cells, segments, config.network.map_size, config.heatmap)
        return networks.heatmap_loss(network(coloured(pixels, draws)), target, config.loss)

    objective = in_way(loss, way)

    def run() -> None:
        for batch in islice(batches, work.items // size):
            optimiser.zero_grad()
            (last := objective(*batch)).backward()
            optimiser.step()
            if config.optimiser.averaging:
                with torch.no_grad():
                    torch._foreach_lerp_(average, weights, 0.01)
        assert last.isfinite()

    cost = flops(lambda: in_way(loss, "eager-bf16" * GPU)(*next(batches)).backward()) / size
    return Contestant(run, work.items // size * size, count(network), cost)


def twostep(work: Workload, way: str) -> Contestant:
    config = work.config.twostep
    network, size = placed(networks.TwoStepNetwork(config.network, 3)), config.network.input_size
    pixels, points = on_device(list(map(torch.from_numpy, canvases(size, 3))))
    grey, points = pixels.float().mean(3)[:, None] / 255, points / pixels.shape[1] * 2 - 1
    shared = list(network.encoder.parameters())
    reconstructing, regressing = (
        torch.optim.Adam([*shared, *part.parameters()], 1e-4, fused=True)
        for part in (network.decoder, network.regressor)
    )

    def views() -> tuple[Tensor, Tensor]:
        """Such small images are turned and shifted faster in a batch than by workers."""
        chosen = torch.randint(len(grey), (config.batch_size,), device=DEVICE)
        angle, x, y = torch.rand(3, config.batch_size, device=DEVICE) - 0.5
        cos, sin = angle.cos() * 2 / 3, angle.sin() * 2 / 3
        matrix = torch.stack([cos, -sin, x / 5, sin, cos, y / 5], 1).view(-1, 2, 3)
        grid = F.affine_grid(matrix, [config.batch_size, 1, size, size], align_corners=False)
        moved = (points[chosen] - matrix[:, None, :, 2]) @ matrix[..., :2] * 2.25
        return F.grid_sample(grey[chosen], grid, align_corners=False), moved

    def noisy() -> tuple[Tensor, Tensor]:
        clean, _ = views()
        return clean * (torch.rand_like(clean) > config.noise), clean

    def updates(way: str) -> list[tuple[Any, ...]]:
        regress = (regressing, in_way(network.regression_loss, way), views)
        return [(reconstructing, in_way(network.reconstruction_loss, way), noisy), regress, regress]

    def take(steps: list[tuple[Any, ...]]) -> None:
        for optimiser, objective, examples in steps:
            network.zero_grad()
            (last := objective(*examples())).backward()
            optimiser.step()
        assert last.isfinite()

    cost = flops(lambda: take(updates("eager"))) / config.batch_size
    steps = updates(way) * (work.items // config.batch_size)
    return Contestant(lambda: take(steps), work.items, count(network), cost)


class Pairs(Dataset):
    """Each file whole, and a mirrored, turned view of it with the way back."""

    def __init__(self, work: Workload) -> None:
        self.files, self.size = work.files, work.config.network.input_size

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        image, size = cv2.imread(str(self.files[index]), cv2.IMREAD_COLOR_RGB), self.size
        zoom, middle = size / max(image.shape), (size - 1) / 2
        first = cv2.warpAffine(image, np.eye(2, 3) * zoom, (size, size), flags=cv2.INTER_CUBIC)
        angle = np.random.default_rng(index).uniform(-5, 5)
        matrix = cv2.getRotationMatrix2D((middle, middle), angle, 1.0)
        matrix[0] = [0, 0, size - 1] - matrix[0]
        back = cv2.invertAffineTransform(matrix).astype(np.float32)
        return first, cv2.warpAffine(first, matrix, (size, size)), back


def sift(work: Workload, way: str) -> Contestant:
    config, size = work.config, 64 if GPU else 8
    network = placed(networks.StackedHourglass(config.network, len(IBUG_68))).eval()
    order = torch.tensor(IBUG_68.mirror_order, device=DEVICE, dtype=torch.long)
    batches = loader(Pairs(work), size)

    def look(pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = network(pixels.permute(0, 3, 1, 2) / 255)[-1][:, :-1].float()
        cells = networks.best_cells(maps)
        return cells * 4 + 1.5, networks.chi_square_confidence(maps, cells, 1.75, 3)

    looking = in_way(look, way)

    @torch.no_grad()
    def run() -> None:
        results = []
        for first, second, back in map(on_device, batches):
            points, confidence = (each.clone() for each in looking(first))
            other = looking(second)[0][:, order] @ back[..., :2].mT + back[:, None, :, 2]
            eyes = (points[:, 36:42].mean(1) - points[:, 42:48].mean(1)).norm(dim=1).clamp(min=1)
            results.append((points, confidence, networks.pair_distance(points, other, eyes)))
        for parts in zip(*results, strict=True):
            torch.cat(parts).cpu()

    one = torch.zeros(1, *[config.network.input_size] * 2, 3, device=DEVICE)
    return Contestant(run, work.items, count(network), 2 * flops(lambda: look(one)))


def scores(work: Workload, way: str) -> Contestant:
    size = work.config.network.map_size
    maps, other = torch.rand(work.items, 68, size, size), torch.rand(work.items, 68, 2)
    maps, other, eyes = on_device([maps, other, torch.ones(work.items)])

    def both(maps: Tensor) -> tuple[Tensor, Tensor]:
        cells = networks.best_cells(maps)
        distance = networks.pair_distance(cells, other, eyes)
        return networks.chi_square_confidence(maps, cells, 1.75, 3), distance

    scoring = in_way(both, way)
    return Contestant(lambda: [scoring(maps)[0].cpu() for _ in range(20)], 20 * work.items)


def forward(work: Workload, way: str) -> Contestant:
    """A whole ResNet-18 at 256 pixels, which is the size of PIPNet-18."""
    network = placed(nn.Sequential(*networks.resnet_stages(64, 128, 256, 512))).eval()
    images = torch.rand(work.items, 256, 256, 3, device=DEVICE).permute(0, 3, 1, 2)
    passing, calls = torch.no_grad(in_way(network, way)), max(64 // work.items, 1)
    return Contestant(lambda: [passing(images).cpu() for _ in range(calls)], calls * work.items)


def product(work: Workload, way: str) -> Contestant:
    """A large bfloat16 matrix product, whose rate is the device's ceiling."""
    matrix = torch.randn(work.items, work.items, device=DEVICE, dtype=torch.bfloat16)

    def run() -> None:
        for _ in range(50):
            result = matrix @ matrix
        result[0, 0].item()

    return Contestant(run, 50, flops=2 * work.items**3)
