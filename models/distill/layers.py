"""Multi-kernel strip pooling (MSP), and the content-aware layer (CAL) that is made of it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

BANDS = (1, 3, 5, 7)  # Each row, and each column, is pooled into this many bands.


def conv(inputs: int, outputs: int, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)


class StripPooling(nn.Module):
    """MSP: a gate from what whole rows and columns hold, and then a local one.

    As published, eight strips are enlarged to H×W, summed in pairs, stacked, and put through the
    3×3 convolution `fuse`. That is linear, and a strip is constant across each of its bands. So
    here `fuse` runs on the strips themselves, once for each of its three taps across the bands,
    and a matrix of ones and zeros adds up the taps that each pixel would have met. The result is
    the same, for two thirds of the arithmetic and none of the enlarged copies.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.tall = _strip_convs(channels, half, (3, 1))
        self.wide = _strip_convs(channels, half, (1, 3))
        self.fuse = conv(len(BANDS) * half, half)
        self.strip_gate = nn.Sequential(nn.ReLU(True), nn.Conv2d(half, channels, 1), nn.Sigmoid())
        self.local_gate = nn.Sequential(
            conv(channels, channels, bias=True),
            nn.ReLU(True),
            conv(channels, channels, bias=True),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.strip_gate(self._fused_strips(x))
        gated: Tensor = x * self.local_gate(x)
        return gated

    def _fused_strips(self, x: Tensor) -> Tensor:
        count, _, height, width = x.shape
        pool_x, spread_x = _band_matrices(width, x.device)
        pool_y, spread_y = _band_matrices(height, x.device)
        pixels = x.permute(0, 2, 3, 1)  # In channels-last memory, these are all views.
        tall = _times(pool_x, pixels.flatten(0, 1)).view(count, height, sum(BANDS), -1)
        wide = _times(pool_y, pixels.flatten(2)).view(count, sum(BANDS), width, -1)
        kernels = self.fuse.weight.chunk(len(BANDS), 1)
        tall = _taps(tall.transpose(1, 2), self.tall, kernels, transposed=True)
        wide = _taps(wide, self.wide, kernels, transposed=False)
        fused = _times(spread_x, tall.transpose(1, 2).flatten(0, 1)).view(count, height, -1)
        fused = fused + _times(spread_y, wide.flatten(2))
        return fused.view(count, height, width, -1).permute(0, 3, 1, 2)


class ContentAwareLayer(nn.Module):
    """CAL: three MSPs, each of which also gets what went into the one before."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second, self.third = (StripPooling(channels) for _ in range(3))
        self.mix = conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        a = self.first(x)
        b = self.second(a + x)
        c = self.third(b + a)
        change: Tensor = self.mix(c + b)
        return x + change


def _strip_convs(inputs: int, outputs: int, thinnest: tuple[int, int]) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Conv2d(inputs, outputs, thinnest if bands == 1 else 3, padding="same", bias=False)
        for bands in BANDS
    )


def _taps(
    pooled: Tensor, convs: Iterable[Any], kernels: tuple[Tensor, ...], transposed: bool
) -> Tensor:
    """From N×bands×length×C, return N×(3·bands)×length×M: what each band gives under each tap.

    Tall strips come `transposed`, so their kernels are turned to match.
    """
    taps = []
    for strip, own, kernel in zip(torch.split(pooled, list(BANDS), 1), convs, kernels, strict=True):
        weight, kernel = (own.weight.mT, kernel.mT) if transposed else (own.weight, kernel)
        strip = torch.conv2d(strip.permute(0, 3, 1, 2), weight, padding="same")
        rows = kernel.permute(2, 0, 1, 3).flatten(0, 1).unsqueeze(2)  # 3M×M×1×3
        strip = torch.conv2d(strip, rows, padding="same")
        taps.append(torch.unflatten(strip, 1, (3, -1)).permute(0, 3, 1, 4, 2))
    return torch.cat(taps, 1).flatten(1, 2)


def _times(matrix: Tensor, batch: Tensor) -> Tensor:
    # `matrix @ batch` may transpose and copy the batch, to make one large product of it.
    return torch.bmm(matrix.to(batch.dtype).expand(len(batch), -1, -1), batch)


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # What is cached may be wanted for training later.
def _band_matrices(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return bands×length, which pools, and length×(3·bands), which says what each tap meets."""
    pools, spreads = [], []
    for bands in BANDS:
        pools.append(functional.adaptive_avg_pool1d(torch.eye(length), bands).T)
        nearest = functional.interpolate(torch.eye(bands)[None], length)[0]
        spreads.append(functional.pad(nearest, (1, 1)).unfold(1, length, 1).flatten(0, 1))
    return torch.cat(pools).to(device), torch.cat(spreads).T.contiguous().to(device)
