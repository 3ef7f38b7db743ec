"""lmkjax's networks and losses in PyTorch, layer for layer."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lmkjax.config import HeatmapConfig, LossConfig, NetworkConfig, RegressorConfig


def conv(inputs: int, width: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, width, side, stride, (side - 1) // 2, bias=False)


def conv_norm_relu(inputs: int, width: int, side: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(conv(inputs, width, side, stride), nn.BatchNorm2d(width), nn.ReLU(True))


def norm_relu_conv(inputs: int, width: int, side: int = 3) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(True), conv(inputs, width, side))


def upsample(x: Tensor) -> Tensor:
    # Left to autocast, this would run in float32.
    with torch.autocast(x.device.type, enabled=False):
        return F.interpolate(x, scale_factor=2)


def with_coordinates(x: Tensor, boundary: Tensor | None = None) -> Tensor:
    axis = torch.linspace(-1, 1, x.shape[-1], device=x.device)
    xy = torch.stack(torch.meshgrid(axis, axis, indexing="xy")).expand(len(x), -1, -1, -1)
    extra = [xy, xy.square().mean(1, keepdim=True).sqrt()]
    extra += [] if boundary is None else [xy * (boundary > 0.05)]
    planes = torch.cat(extra, 1).to(x.dtype).contiguous(memory_format=torch.channels_last)
    return torch.cat([x, planes], 1)


class LightBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layer, self.residual = conv_norm_relu(inputs, width), inputs == width

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layer(x) if self.residual else self.layer(x)


class PaperBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        widths = (inputs, width // 2, width // 4, width // 4)
        self.chain = nn.ModuleList(norm_relu_conv(*pair) for pair in pairwise(widths))
        self.skip = nn.Identity() if inputs == width else norm_relu_conv(inputs, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [x]
        for layer in self.chain:
            parts.append(layer(parts[-1]))
        return self.skip(x) + torch.cat(parts[1:], 1)


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        first = conv_norm_relu(inputs, width, stride=width // inputs)
        self.layers = nn.Sequential(first, conv(width, width), nn.BatchNorm2d(width))
        self.skip = nn.Identity()
        if inputs != width:
            self.skip = nn.Sequential(conv(inputs, width, 1, 2), nn.BatchNorm2d(width))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.skip(x) + self.layers(x), inplace=True)


def resnet_stages(*widths: int) -> list[nn.Module]:
    """Returns ResNet-18's stem, with its normalisation folded in, and stages of these widths."""
    stem = nn.Sequential(nn.Conv2d(3, 64, 7, 2, 3), nn.MaxPool2d(3, 2, 1), nn.ReLU(True))
    stages = (nn.Sequential(BasicBlock(a, b), BasicBlock(b, b)) for a, b in pairwise((64, *widths)))
    return [stem.requires_grad_(False), *stages]


class Hourglass(nn.Module):
    def __init__(self, widths: tuple[int, ...], paper: bool) -> None:
        super().__init__()
        (width, inner, *deeper), block = widths, PaperBlock if paper else LightBlock
        self.low = nn.Sequential(
            nn.AvgPool2d(2),
            block(width, inner),
            nn.Identity() if paper else block(inner, inner),
            Hourglass(widths[1:], paper) if deeper else block(inner, inner),
            block(inner, width) if paper else conv_norm_relu(inner, width, 1),
        )
        self.block, self.paper = block(width, width), paper

    def forward(self, x: Tensor) -> Tensor:
        low = upsample(self.low(x))
        return self.block(x) + low if self.paper else self.block(x + low)


class ResNetHourglass(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stem, *stages = resnet_stages(64, 128, 256)
        self.stages = nn.ModuleList(stages)
        self.narrow = nn.ModuleList(conv_norm_relu(64 << i, widths[i], 1) for i in range(3))
        self.bottom = Hourglass(widths[2:], paper=False)
        self.up = nn.ModuleList(conv_norm_relu(widths[i + 1], widths[i], 1) for i in range(2))
        self.blocks = nn.ModuleList(LightBlock(width, width) for width in widths[:2])

    def forward(self, images: Tensor) -> Tensor:
        x, skips = self.stem(images), []
        for stage, narrow in zip(self.stages, self.narrow, strict=True):
            x = stage(x)
            skips.append(narrow(x))
        x = self.bottom(skips[2])
        for level in (1, 0):
            x = self.blocks[level](skips[level] + upsample(self.up[level](x)))
        return x


class StackedHourglass(nn.Module):
    """Takes `paper` layers with any number of stacks, and the others with one."""

    def __init__(self, config: NetworkConfig, points: int) -> None:
        super().__init__()
        self.paper, widths, width = config.layers == "paper", config.widths, config.widths[0]
        if self.paper:
            first = [conv_norm_relu(6, 64, 7, 2), PaperBlock(64, 128), nn.AvgPool2d(2)]
            self.stem = nn.Sequential(*first, PaperBlock(128, 128), PaperBlock(128, width))
        elif config.layers == "resnet18":
            self.stem = ResNetHourglass(widths)
        else:
            first = [conv_norm_relu(3, 16, 4, 2), conv_norm_relu(16, width, 2, 2)]
            self.stem = nn.Sequential(*first, LightBlock(width, width), Hourglass(widths, False))
        features = max(width, 64)

        def body(index: int) -> nn.Module:
            first = conv(width + (5 if index else 3), width, 1)
            own = [first, Hourglass(widths, True), PaperBlock(width, width)] if self.paper else []
            return nn.Sequential(*own, conv_norm_relu(width, features, 1))

        self.bodies = nn.ModuleList(map(body, range(config.stacks)))
        self.heads = nn.ModuleList(nn.Conv2d(features, points + 1, 1) for _ in self.bodies)
        self.links = nn.ModuleList(
            nn.ModuleList([conv(features, width, 1), conv(points + 1, width, 1)])
            for _ in self.bodies[1:]
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        images = images * 4 - 2
        x, stacks = self.stem(with_coordinates(images) if self.paper else images), []
        for index, (body, head) in enumerate(zip(self.bodies, self.heads, strict=True)):
            boundary = stacks[-1][:, -1:] if stacks else None
            features = body(with_coordinates(x, boundary) if self.paper else x)
            stacks.append(head(features))
            if index < len(self.links):
                x = x + self.links[index][0](features) + self.links[index][1](stacks[-1])
        return stacks


class TwoStepNetwork(nn.Module):
    def __init__(self, config: RegressorConfig, points: int) -> None:
        super().__init__()
        widths, self.side = (1, *config.widths), config.input_size // 4
        flat, down, up = self.side**2 * widths[-1], [], []
        for index, (a, b) in enumerate(pairwise(widths)):
            down += [nn.Conv2d(a, b, 3, 1, 1), nn.ReLU(True), *[nn.MaxPool2d(2)] * (index < 2)]
            up.insert(0, nn.Sequential(nn.Conv2d(b, a, 3, 1, 1), nn.ReLU(True)))
        self.encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(flat, config.code), nn.ReLU())
        self.decoder = nn.ModuleList([nn.Linear(config.code, flat), *up])
        self.regressor = nn.Linear(config.code, 2 * points)

    def regression_loss(self, images: Tensor, points: Tensor) -> Tensor:
        found = self.regressor(self.encoder(images * 4 - 2)).float().tanh()
        return F.l1_loss(found, points.flatten(1))

    def reconstruction_loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        dense, *layers = self.decoder
        x = dense(self.encoder(noisy * 4 - 2)).relu()
        x = x.view(len(x), self.side, self.side, -1).permute(0, 3, 1, 2)
        for index, layer in enumerate(layers):
            x = layer(upsample(x) if index >= len(layers) - 2 else x)
        return (x.float() - clean).square().sum() / len(clean)


def targets(points: Tensor, segments: Tensor, size: int, config: HeatmapConfig) -> Tensor:
    """Returns the points' maps and the boundary's, from `[N, K, 2]` cells."""
    axis = torch.arange(size, device=points.device, dtype=points.dtype)
    near = (axis - points.round()[..., None]).abs() <= config.radius
    x, y = (torch.exp(-0.5 * ((axis - points[..., None]) / config.sigma) ** 2) * near).unbind(2)
    start, end = points[:, segments, :, None, None].unbind(2)
    (dx, dy), u, v = (end - start).unbind(2), axis - start[:, :, 0], axis[:, None] - start[:, :, 1]
    share = ((u * dx + v * dy) / (dx**2 + dy**2).clamp(min=1e-12)).clamp(0, 1)
    squared = ((u - share * dx) ** 2 + (v - share * dy) ** 2).amin(1, keepdim=True)
    maps = torch.cat([y[..., None] * x[..., None, :], torch.exp(-0.5 * squared)], 1)
    return maps.contiguous(memory_format=torch.channels_last)


def heatmap_loss(stacks: list[Tensor], target: Tensor, config: LossConfig) -> Tensor:
    weights = 1 + config.foreground_weight * (F.max_pool2d(target, 3, 1, 1) > 0.2)
    exponent, total = config.alpha - target, 0
    for maps in stacks:
        error = (target - maps.float()).abs()
        power = torch.exp(exponent * torch.log(error.clamp(1e-12, config.theta) / config.epsilon))
        linear = exponent * power / ((1 + power) * config.theta) * (error - config.theta).relu()
        total = total + config.omega * (weights * (power.log1p() + linear)).mean()
    return total


def best_cells(maps: Tensor) -> Tensor:
    best = maps.flatten(2).argmax(2)
    return torch.stack([best % maps.shape[-1], best // maps.shape[-1]], -1)


def chi_square_confidence(maps: Tensor, cells: Tensor, sigma: float, radius: int) -> Tensor:
    offsets, size = torch.arange(-radius, radius + 1, device=maps.device), maps.shape[-1]
    profile = torch.exp(-0.5 * (offsets / sigma) ** 2)
    template = torch.outer(profile, profile)
    x, y = cells[..., 0, None, None] + offsets, cells[..., 1, None, None] + offsets[:, None]
    inside = (x >= 0) & (x < size) & (y >= 0) & (y < size)
    places = (y * size + x).clamp(0, size * size - 1).flatten(2)
    patches = maps.flatten(2).gather(2, places).view(inside.shape)
    return -((template - patches) ** 2 / template * inside).sum((2, 3)).mean(1)


def pair_distance(points: Tensor, other: Tensor, size: Tensor) -> Tensor:
    return (points - other).square().sum(2).mean(1) / size
