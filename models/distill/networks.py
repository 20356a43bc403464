"""The Content Disentangling Student and its teacher. The defaults are the thesis's."""

import math
from typing import Annotated, NamedTuple

import msgspec
from torch import Tensor, nn
from torch.nn import functional

from .layers import ContentAwareLayer, conv


class Shape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # The bounds keep a stranger's config from asking for all the memory there is.
    width: Annotated[int, msgspec.Meta(ge=2, le=128)] = 64  # of a branch; the trunk has two
    depth: Annotated[int, msgspec.Meta(ge=1, le=8)] = 4  # CALs in the trunk, and in each branch
    shrink: Annotated[int, msgspec.Meta(ge=1, le=16)] = 1  # sees the picture this much smaller
    # Shrinks a large picture further, so that its strips are as long as those it was trained on.
    max_view_px: Annotated[int, msgspec.Meta(ge=8, le=576)] | None = None
    from_identity: bool = False  # predicts T as a change to I, which starts at nothing


class Layer(NamedTuple):
    """A network's idea of the reflection or the transmission."""

    picture: Tensor
    features: list[Tensor]  # after each block on the way


class Student(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.stem = _stem(2 * shape.width)
        self.trunk = nn.ModuleList(ContentAwareLayer(2 * shape.width) for _ in range(shape.depth))
        self.reflection, self.transmission = (
            _Branch([ContentAwareLayer(shape.width) for _ in range(shape.depth)], shape.width)
            for _ in range(2)
        )
        if shape.from_identity:
            branches = self.reflection, self.transmission
            for branch in branches:
                nn.init.zeros_(branch.last.weight)
            # torch's own start lets the signal fade, which a short run has no time to undo.
            for layer in (self.stem[0], self.stem[2], *(branch.head[1] for branch in branches)):
                nn.init.kaiming_normal_(layer.get_parameter("weight"))

    def forward(self, blended: Tensor) -> tuple[Tensor, Tensor]:
        """Return T and the signed R. Only the change to I is enlarged, so its detail stays."""
        small, factor = self.shrunk(blended), self._factor(blended)
        reflection, transmission = self.separate(small)
        height, width = blended.shape[2:]
        change, residual = (
            functional.interpolate(x, scale_factor=factor, mode="bilinear")[..., :height, :width]
            for x in (transmission.picture - small, reflection.picture)
        )
        return blended + change, residual

    def shrunk(self, picture: Tensor) -> Tensor:
        return functional.avg_pool2d(picture, self._factor(picture), ceil_mode=True)

    def _factor(self, picture: Tensor) -> int:
        most = self.shape.max_view_px or math.inf
        return max(self.shape.shrink, math.ceil(max(picture.shape[2:]) / most))

    def separate(self, blended: Tensor) -> tuple[Layer, Layer]:
        """Return R and T. The trunk's first half of channels leads to R, and the second to T."""
        x, halves = self.stem(blended), []
        for layer in self.trunk:
            x = layer(x)
            halves.append(x.chunk(2, 1))
        for_reflection, for_transmission = zip(*halves, strict=True)
        reflection = self.reflection(for_reflection[-1])
        transmission = self.transmission(for_transmission[-1])
        start = blended if self.shape.from_identity else 0
        return (
            Layer(reflection.picture, [*for_reflection, *reflection.features]),
            Layer(start + transmission.picture, [*for_transmission, *transmission.features]),
        )


class Teacher(nn.Module):
    """An auto-encoder of one layer, with a residual block for each CAL on that layer's way."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.stem = _stem(shape.width)
        self.body = _Branch([_Residual(shape.width) for _ in range(2 * shape.depth)], shape.width)

    def forward(self, picture: Tensor) -> Layer:
        layer: Layer = self.body(self.stem(picture))
        return layer


class _Branch(nn.Module):
    """Some blocks, and the head that makes a picture of their features."""

    def __init__(self, blocks: list[nn.Module], width: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.head = nn.Sequential(conv(width, width), conv(width, width), nn.ReLU(True))
        self.last = conv(width, 3)

    def forward(self, x: Tensor) -> Layer:
        features = []
        for block in self.blocks:
            x = block(x)
            features.append(x)
        # Near white, bf16 is too coarse for 8-bit pictures.
        return Layer(self.last(self.head(x)).float().tanh(), features)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(conv(width, width), nn.ReLU(True), conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.convs(x)
        return x + change


def _stem(width: int) -> nn.Sequential:
    return nn.Sequential(conv(3, width), nn.ReLU(True), conv(width, width), nn.ReLU(True))
