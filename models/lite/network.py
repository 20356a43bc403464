"""`lite`'s network: from a small view of a picture to the curves that clean it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .backbone import WIDTHS, Backbone
from .curves import curved, view_of

_MEAN, _SPREAD = 0.45, 0.225  # of ImageNet's pixels
_CURVES = 6  # a gain and a veil for each colour
_LEVELS = 9  # each colour's mean, greatest and least
_BOLDNESS = 1.12  # A mean of guesses that differ is weaker than they are.
_REACH = 0.25  # of a curve, for each unit that the network gives


class Network(nn.Module):
    """It has no batch norm, which would blur the very levels that it has to judge."""

    def __init__(self, view_px: int) -> None:
        super().__init__()
        self.view_px, self.backbone = view_px, Backbone()
        # ImageNet's features are blind to a veil. The levels of each cell are not.
        self.levels = nn.ModuleList([_conv(_LEVELS, 32), _conv(32, 48, 3, 2), _conv(48, 64, 3, 2)])
        self.sixteenth = nn.Sequential(
            _conv(WIDTHS[2] + 64 + _LEVELS, 192, 1), _conv(192, 192), _conv(192, 192)
        )
        self.whole = nn.Sequential(_conv(192 + _LEVELS, 128, 1), _silent(128, 192 + _CURVES, 1))
        self.narrow = _conv(192, 96)
        self.eighth = nn.Sequential(_conv(96 + WIDTHS[1] + 48, 96, 1), _conv(96, 64))
        self.quarter = nn.Sequential(_conv(64 + WIDTHS[0] + 32, 64, 1), _conv(64, 48))
        self.coarse = _silent(48, _CURVES, 1)
        self.hint, self.detail = nn.Conv2d(48, 32, 1), nn.Conv2d(12, 32, 3, padding=1)
        self.fine = nn.Sequential(nn.ReLU(), _conv(32, 16), _silent(16, _CURVES, 3))

    def forward(self, blended: Tensor) -> tuple[Tensor, None]:
        """Do what `Lite.predict` does, for the trainer's validation."""
        pictures = (255 * blended).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        views = blended.new_tensor(np.stack([view_of(each, self.view_px) for each in pictures]))
        return corrected(blended, self.judge(views.permute(0, 3, 1, 2) / 255)), None

    def judge(self, view: Tensor) -> Tensor:
        """Return the mean of the curves of a view and its mirror image, at two sizes."""
        both = torch.cat([view, view.flip(3)])
        small = self.curves(functional.avg_pool2d(both, 2))
        own, mirrored = (self.curves(both) + _enlarged(small)).chunk(2)
        return (own + mirrored.flip(3)) * (_BOLDNESS / 4)

    def curves(self, view: Tensor) -> Tensor:
        """Return gains and veils at half the size of a view of whole cells."""
        view = (view - _MEAN) / _SPREAD
        blocks = functional.pixel_unshuffle(view, 2).contiguous(memory_format=torch.channels_last)
        quarter, eighth, sixteenth = self.backbone(blocks)
        cells = _levels(torch.cat([view, view, -view], 1))
        levels = [cells.contiguous(memory_format=torch.channels_last)]
        for layer in self.levels:
            levels.append(layer(levels[-1]))
        cells = _levels(cells)
        features = self.sixteenth(_joined(sixteenth, levels[3], cells))
        overall = _mean(features), _mean(cells[:, :3]), cells[:, 3:].amax((2, 3), keepdim=True)
        context, even = self.whole(_joined(*overall)).split([192, _CURVES], 1)
        features = self.eighth(
            _joined(_doubled(self.narrow(features + context)), eighth, levels[2])
        )
        features = self.quarter(_joined(_doubled(features), quarter, levels[1]))
        coarse = (self.coarse(features).float() + even).contiguous()
        fine: Tensor = self.fine(_doubled(self.hint(features)) + self.detail(blocks))
        return _REACH * (_enlarged(coarse) + fine)


def corrected(pictures: Tensor, curves: Tensor) -> Tensor:
    gain, veil = (
        functional.interpolate(part.contiguous(), pictures.shape[2:], mode="bilinear")
        for part in curves.chunk(2, 1)
    )
    return curved(pictures, gain, veil)


def _levels(levels: Tensor) -> Tensor:
    """Pool by 4: the means of the first three channels, and the greatest of the others."""
    peaks = levels[:, 3:]
    for _ in range(2):
        peaks = torch.maximum(peaks[:, :, ::2], peaks[:, :, 1::2])
        peaks = torch.maximum(peaks[..., ::2], peaks[..., 1::2])
    return torch.cat([functional.avg_pool2d(levels[:, :3], 4), peaks], 1)


def _mean(features: Tensor) -> Tensor:
    return features.mean((2, 3), keepdim=True)


def _joined(first: Tensor, *others: Tensor) -> Tensor:
    alike = (other.to(first.dtype, memory_format=torch.channels_last) for other in others)
    return torch.cat([first, *alike], 1)


def _doubled(features: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(features, scale_factor=2)
    return doubled


def _enlarged(curves: Tensor) -> Tensor:
    enlarged: Tensor = functional.interpolate(curves, scale_factor=2, mode="bilinear")
    return enlarged


def _conv(before: int, width: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(before, width, kernel, stride, kernel // 2)
    nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(conv, nn.ReLU(inplace=True))


def _silent(before: int, width: int, kernel: int) -> nn.Conv2d:
    """It gives 0 at first, so an untrained network changes nothing."""
    conv = nn.Conv2d(before, width, kernel, padding=kernel // 2)
    for weight in conv.parameters():
        nn.init.zeros_(weight)
    return conv
