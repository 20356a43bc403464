"""The auto-encoder that both layers share, and the generators of the masks that part them."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core.arrays import Size

_MIN_NOISE_PX = 12  # The convolutions have no padding, and use up 7.


class AutoEncoder(nn.Module):
    """It has no bias and no stride, so features scale with the light and keep every pixel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.encoder = nn.Sequential(*_coder(3, 4 * width, width), nn.ReLU(inplace=True))
        self.decoder = nn.Sequential(*_coder(width, 4 * width, 3))

    def forward(self, picture: Tensor) -> tuple[Tensor, None]:
        return self.decoder(self.encoder(picture)).float(), None


class MaskGenerator(nn.Module):
    """Turns fixed noise, a quarter of `size`, into a share of each feature at each pixel.

    At first they are all about `share`.
    """

    def __init__(self, width: int, size: Size, share: float = 0.5) -> None:
        super().__init__()
        self.shape, self.logit = size[::-1], math.log(share / (1 - share))
        sides = (max(_MIN_NOISE_PX, math.ceil(side / 4)) for side in self.shape)
        self.noise = nn.Buffer(torch.randn(1, width, *sides))
        self.layers = nn.Sequential(
            *_stage(width, 4 * width, 4 * width),
            *_doubling(),
            *_stage(4 * width, 2 * width, 2 * width),
            *_doubling(),
            *_stage(2 * width, 2 * width, width),
        )

    def forward(self) -> Tensor:
        logits = functional.interpolate(self.layers(self.noise), self.shape, mode="bilinear")
        return torch.sigmoid(logits + self.logit)


def adain(features: Tensor, reference: Tensor) -> Tensor:
    """Give each channel of one picture's features the mean and deviation of the reference's."""
    deviation, mean = torch.std_mean(reference.float(), (0, 2, 3), correction=0)
    return functional.batch_norm(features, None, None, deviation, mean, training=True, eps=1e-10)


def tinted(pictures: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """Dim each channel at random, or an auto-encoder would learn only the commonest hues."""
    tints = torch.empty(len(pictures), 3, 1, 1).uniform_(0.2, 1, generator=generator)
    return pictures * tints.to(pictures)


def _coder(inputs: int, hidden: int, outputs: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, hidden, 1, bias=False),
        nn.ReLU(inplace=True),
        nn.Conv2d(hidden, hidden, 3, padding=1, bias=False),
        nn.ReLU(inplace=True),
        nn.Conv2d(hidden, outputs, 1, bias=False),
    ]


def _stage(inputs: int, hidden: int, outputs: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, hidden, 3, bias=False),
        nn.ReLU(inplace=True),
        nn.BatchNorm2d(hidden, track_running_stats=False),
        nn.Conv2d(hidden, outputs, 3, bias=False),
    ]


def _doubling() -> list[nn.Module]:
    return [nn.ReLU(inplace=True), nn.Upsample(scale_factor=2, mode="bilinear")]
