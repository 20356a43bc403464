"""The sweep: the parallax of everything that the glass shows."""

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.parallel import parallel_map
from ...core.sphere import rotation
from ..model import Pose
from .chart import Chart
from .filters import blur, resized
from .matching import Matcher
from .paths import aggregate, lowest

STEP, JUMP = 0.25, 3.0
SPACING = 1.3
RSTEP, RJUMP = 0.15, 1.5


def planes(chart: Chart, pose: Pose) -> tuple[Array, Array]:
    """Return the planes to try, each as the (a, b, c) of its parallax |a·x + b·y + c|."""
    turn = SPACING * chart.step
    facing = 1 - np.tan(0.6) / np.tan(np.arange(0.6, 1.25, turn))
    beside = 1 - 1 / np.tan(np.arange(np.pi / 4 + 0.08, 2.0, 1.4 * turn))
    up = rotation(*pose)[1] * (1, 1, -1)
    families = (facing, (0, 0, 1)), (beside, up), (beside[: len(beside) * 3 // 4], (1, 0, 0))
    return np.concatenate([np.outer(*family) for family in families]).astype(np.float32)


def parallax_of(plane: Array, chart: Chart) -> Array:
    x, y, _ = chart.rays
    return np.minimum(abs(plane[..., 0] * x + plane[..., 1] * y + plane[..., 2]), 1.5)


def costs_of(matcher: Matcher, tried: Array) -> Array:
    """Return rows × columns × planes."""
    return np.dstack(
        [*parallel_map(lambda plane: matcher.cost(parallax_of(plane, matcher.chart)), tried)]
    )


def choose(costs: Array) -> Array:
    """Return the index of each cell's plane."""
    return np.asarray(aggregate(costs, STEP, JUMP).argmin(axis=2))


def sweep(matcher: Matcher, tried: Array) -> Array:
    """Return each cell's plane."""
    return tried[aggregate(costs_of(matcher, tried), 0.3, 5).argmin(axis=2)]


def field(cells: Array, chart: Chart) -> Array:
    size = chart.size, chart.size
    return parallax_of(cv2.resize(cells, size, interpolation=cv2.INTER_NEAREST), chart)


def polish(matcher: Matcher, parallax: Array, reach: int, spacing: float = 1.0) -> Array:
    chart = matcher.chart
    source = chart.source(parallax)
    shift = cv2.bilateralFilter(
        (source - chart.angle) / chart.step, 0, chart.size / 200, chart.size / 200
    )
    source = chart.angle + shift * chart.step
    offsets = (np.arange(-reach, reach + 1) * chart.step * spacing).tolist()
    costs = np.dstack([matcher.cost(chart.parallax(source + offset)) for offset in offsets])
    costs += 0.01 * abs(np.arange(-reach, reach + 1, dtype=np.float32))
    found = lowest(aggregate(blur(costs, 1), RSTEP, RJUMP)) - reach
    return chart.parallax(source + resized(blur(found, 1), chart.size) * chart.step * spacing)
