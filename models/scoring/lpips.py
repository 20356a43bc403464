"""LPIPS v0.1 on VGG-16 (Zhang, Isola, Efros, Shechtman and Wang, CVPR 2018), in plain torch.

`lpips_vgg.safetensors` holds the authors' five linear heads; see `lpips_vgg.LICENSE`.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from ...core.arrays import RGB
from ...dataset.hub.weights import fetch_weights
from ..trained import best_device, exact_inference

BACKBONE = "timm/vgg16.tv_in1k"

_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # its convolutions, by number
_SHIFT, _SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
# Both are whole cells of the last stage, which sees 90 px beyond a cell. So tiles change nothing.
_TILE_PX, _MARGIN_PX = 576, 96


class Lpips:
    """Memory is that of one tile, however large the pictures."""

    def __init__(self, tile_px: int = _TILE_PX) -> None:
        self._tile_px, self._device = tile_px, best_device()
        heads = load_file(Path(__file__).with_name("lpips_vgg.safetensors"), self._device)
        self._heads = [heads[str(stage)] for stage in range(len(_STAGES))]
        with safe_open(fetch_weights(BACKBONE, "model.safetensors"), "pt", self._device) as file:
            self._convs = {
                n: [file.get_tensor(f"features.{n}.{part}") for part in ("weight", "bias")]
                for stage in _STAGES
                for n in stage
            }

    def distances(self, results: Sequence[RGB], truth: RGB) -> list[float]:
        """Return each uint8 picture's distance from `truth`, whose features are found once."""
        height, width = truth.shape[:2]
        totals = [0.0] * len(results)
        with exact_inference():
            for rows, columns in product(self._spans(height), self._spans(width)):
                wanted = list(self._features(truth, rows, columns))
                for index, result in enumerate(results):
                    for stage, found in enumerate(self._features(result, rows, columns)):
                        cells = (height >> stage) * (width >> stage)
                        apart = found.sub_(wanted[stage]).square_() @ self._heads[stage]
                        totals[index] += float(apart.sum()) / cells
        return totals

    def _spans(self, length: int) -> list[slice]:
        step = length if length <= self._tile_px + 2 * _MARGIN_PX else self._tile_px
        return [slice(start, start + step) for start in range(0, length, step)]

    def _features(self, image: RGB, rows: slice, columns: slice) -> Iterator[Tensor]:
        """Yield each stage's H×W×C features within a tile, each of unit length."""
        top, left = max(0, rows.start - _MARGIN_PX), max(0, columns.start - _MARGIN_PX)
        tile = image[top : rows.stop + _MARGIN_PX, left : columns.stop + _MARGIN_PX]
        x = torch.tensor(tile.copy(), device=self._device) / 127.5 - 1
        x = ((x - x.new_tensor(_SHIFT)) / x.new_tensor(_SCALE))[None].permute(0, 3, 1, 2)
        for stage, numbers in enumerate(_STAGES):
            x = functional.max_pool2d(x, 2) if stage else x
            for number in numbers:
                weight, bias = self._convs[number]
                x = functional.conv2d(x, weight, bias, padding=1).relu_()
            inner = x[0].permute(1, 2, 0)[
                (rows.start - top) >> stage : (rows.stop - top) >> stage,
                (columns.start - left) >> stage : (columns.stop - left) >> stage,
            ]
            yield inner / (torch.linalg.vector_norm(inner, dim=2, keepdim=True) + 1e-10)
