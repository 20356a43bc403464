"""The sweep: the parallax of everything that the glass shows.

Any plane in the scene has a parallax a·x + b·y + c along the glass's rays (x, y, 1). A floor is
stretched so much in the mirror that no wall facing the glass matches it, so three kinds are tried.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.parallel import parallel_map
from ...core.sphere import rotation
from ..model import Pose
from .chart import Chart
from .filters import blur, resized
from .matching import Matcher
from .paths import cheapest

_SPACING = 1.3  # pixels by which the far side moves from one plane to the next
_MOST = 1.5  # At a parallax of 2, a pixel would be its own reflection.
_STEP, _JUMP = 0.08, 1.0  # what it costs to differ from a neighbour by one plane, and by more
_VANISHING, _VANISHED = 0.15, 0.1  # So near its horizon a plane is too far to be likely: its cost.
_NUDGES = np.arange(-2, 3, dtype=np.float32)  # pixels


@dataclass(frozen=True)
class Costs:
    planes: Array  # the (a, b, c) of each
    volume: Array  # rows × columns of cells × planes

    @classmethod
    def of(cls, matcher: Matcher, pose: Pose) -> Self:
        def cost(plane: Array) -> Array:
            vanishing = _parallax(plane, matcher.cells) < _VANISHING * np.hypot(*plane[:2])
            own = matcher.cost(_parallax(plane, matcher.chart))
            return np.where(vanishing, own + _VANISHED, own)

        planes = _planes(matcher.chart, pose)
        return cls(planes, np.dstack([*parallel_map(cost, planes)]))

    def solve(self, chart: Chart, within: Array | bool = True) -> tuple[Array, Array]:
        """Return the parallax on `chart`, and each cell's support. Only cells `within` count."""
        labels = cheapest(self.volume * np.asarray(within)[..., None], _STEP, _JUMP)
        whole = np.rint(labels).astype(int)[..., None]
        # Between the last plane of one kind and the first of the next, there is nothing.
        steps = np.gradient(self.planes, axis=0)
        steps[abs(steps).max(axis=1) > 0.1] = 0
        fraction = (labels[..., None] - whole).astype(np.float32)
        planes = self.planes[whole[..., 0]] + steps[whole[..., 0]] * fraction
        planes = cv2.resize(planes, (chart.size,) * 2, interpolation=cv2.INTER_NEAREST)
        return _parallax(planes, chart), -np.take_along_axis(self.volume, whole, 2)[..., 0]


def polish(matcher: Matcher, parallax: Array) -> Array:
    """Smooth out the steps from cell to cell, and then nudge each surface to its best place."""
    chart, radius = matcher.chart, matcher.chart.size / 200
    shift = cv2.bilateralFilter(chart.shift(parallax), 0, radius, radius)
    costs = np.dstack([*parallel_map(lambda by: matcher.cost(chart.parallax(shift + by)), _NUDGES)])
    nudge = cheapest(blur(costs, 1) + 0.01 * abs(_NUDGES), 0.06, 0.6) + _NUDGES[0]
    return chart.parallax(shift + resized(blur(nudge, 1), chart.size))


def _planes(chart: Chart, pose: Pose) -> Array:
    """Return walls that face the glass, floors with their ceilings, and pairs of side walls."""
    turn = _SPACING * chart.step
    # Each kind is spaced evenly in the angle at which the camera sees one ray's source.
    facing = 1 - np.tan(0.6) / np.tan(np.arange(0.6, 1.25, turn))
    beside = 1 - 1 / np.tan(np.arange(0.87, 2.0, 1.4 * turn))
    up = rotation(*pose)[1] * (1, 1, -1)
    kinds = (facing, (0, 0, 1)), (beside, up), (beside[beside < 1.15], (1, 0, 0))
    return np.concatenate([np.outer(*kind) for kind in kinds]).astype(np.float32)


def _parallax(plane: Array, chart: Chart) -> Array:
    """Take one plane, or one for each pixel. Its twin beyond the camera comes with it."""
    x, y, _ = chart.rays
    return np.asarray(np.minimum(abs(plane[..., 0] * x + plane[..., 1] * y + plane[..., 2]), _MOST))
