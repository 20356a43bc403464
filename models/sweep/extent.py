"""How far the glass reaches: the level rectangle in its plane that the evidence favours."""

import math
from dataclasses import astuple, dataclass
from functools import partial

import cv2
import numpy as np

from ...core.arrays import RGB, Array
from ...core.sphere import rotation, sample, transform
from ..model import Pose
from .chart import REACH, Chart, locate, look_up
from .filters import blur
from .matching import Matcher
from .optics import Optics

_LUCK = 0.4  # The sweep finds some support anywhere, so what speaks against glass counts more.
_GRAZING = 0.2  # So does gain: far from the axis, a wrong guess would do most harm.
_OVERDRAWN = 0.7  # against a pixel that is far darker than the reflection it should hold
_BORDER = 5.0  # how many pixels' support a pixel of border is worth
_FRAME = 0.6  # what any straight edge counts for, beside one that the reflection explains
_AROUND = 25  # rows
_CALM = 3.0  # levels. A smaller step is no edge.
_POINTS = 400  # along each side
_OUTWARDS = np.array([-1, 1, -1, 1], np.float32)
_MEAN = np.full((1, 3), 1 / 3)


@dataclass(frozen=True)
class Extent:
    """The pane's sides, as x and y at z = 1."""

    left: float
    right: float
    bottom: float
    top: float

    @property
    def fov_deg(self) -> tuple[float, float]:
        """The width and height of a pane about the axis that holds this one."""
        across, up = max(-self.left, self.right), max(-self.bottom, self.top)
        return 2 * math.degrees(math.atan(across)), 2 * math.degrees(math.atan(up))

    def holds(self, x: Array, y: Array) -> Array:
        return (self.left <= x) & (x <= self.right) & (self.bottom <= y) & (y <= self.top)

    def outline(self, margin: float) -> tuple[Array, Array]:
        """Return the x and y of points along each side, `margin` radians further out."""
        sides = np.arctan(astuple(self), dtype=np.float32)
        across, up = np.linspace(sides[::2], sides[1::2], _POINTS, axis=1, dtype=np.float32)
        left, right, bottom, top = np.outer(sides + float(margin) * _OUTWARDS, np.ones_like(up))
        return np.tan([left, right, across, across]), np.tan([up, up, bottom, top])

    def mask(self, chart: Chart) -> Array:
        return np.asarray(self.holds(*chart.rays[:2]) & chart.usable)


def find_extent(matcher: Matcher, parallax: Array, support: Array) -> Extent:
    """Weigh the cells' support within a rectangle, and the step along its sides."""
    chart, optics = matcher.chart, matcher.optics
    # On this grid, which is even in the angles across and up, a rectangle's sides are straight.
    slopes = np.tan((np.arange(chart.size, dtype=np.float32) + 0.5) * chart.step - REACH)
    at = partial(look_up, places=locate(*np.meshgrid(slopes, slopes)))
    support, cosine = at(support.clip(-1, 1)), at(np.cos(chart.angle))
    area = support - _LUCK * abs(support)
    area -= _GRAZING * (optics.gain(cosine)[..., 1] - optics.head_on)
    lights = at(matcher.glass), at(blur(matcher.reflection(parallax), 1)), optics.passed(cosine)
    area -= _OVERDRAWN * (lights[0] < 0.7 * lights[1]).mean(axis=2)
    level, upright = _borders(optics, *lights), _borders(optics, *map(cv2.transpose, lights))
    rows = columns = slice(chart.size // 3, chart.size * 2 // 3)
    for _ in range(3):
        columns = _best_span(area.T, upright, level, rows)
        rows = _best_span(area, level, upright, columns)
    ends = columns.start, columns.stop, rows.start, rows.stop
    return Extent(*(math.tan(end * chart.step - REACH) for end in ends))


def snapped(extent: Extent, sphere: RGB, pose: Pose, within: float) -> Extent:
    """Move each side by up to `within` radians, to the sharpest step in the full-sized picture."""

    def along(margin: float) -> RGB:
        x, y = extent.outline(margin)
        return sample(sphere, transform(rotation(*pose), (x, y, np.ones_like(x))))

    margins, half = np.linspace(-within, within, 25), math.pi / len(sphere) * 0.7
    steps = [_distance(along(at - half), along(at + half)).mean(axis=1) for at in margins]
    moves = margins[np.argmax(steps, axis=0)] * _OUTWARDS
    return Extent(*np.tan(np.arctan(astuple(extent)) + moves).tolist())


def _borders(optics: Optics, glass: Array, reflection: Array, passed: Array) -> Array:
    """Return how much it looks as if the glass began, and as if it ended, before each row."""
    seen, before, after = optics.levels(glass), np.s_[:-3], np.s_[3:]
    step = _distance(seen[after], seen[before])
    scores = []
    for inner, outer in ((after, before), (before, after)):
        glazed = optics.levels(passed[inner] * glass[outer] + reflection[inner])
        explained = (step - _distance(seen[inner], glazed)).clip(0)
        score = explained + _FRAME * step
        # Three rows see a step. Unlike texture, a border stands out from the rows around it.
        scores.append(cv2.blur(score, (1, 3)) - cv2.blur(score, (1, _AROUND)))
    return np.pad(_BORDER * np.stack(scores), ((0, 0), (2, 2), (0, 0)))


def _distance(a: Array, b: Array) -> Array:
    return np.asarray(np.log(_CALM + cv2.transform(cv2.absdiff(a, b).astype(np.float32), _MEAN)))


def _best_span(area: Array, borders: Array, sides: Array, within: slice) -> slice:
    """Return the best rows for a rectangle that has the columns `within`."""
    gains = area[:, within].sum(axis=1) + sides[0, within.start] + sides[1, within.stop]
    sums = np.concatenate([[0], gains.cumsum()])
    begins, ends = borders[:, :, within].sum(axis=2)
    totals = (ends + sums)[None, :] + (begins - sums)[:, None]
    totals[np.tril_indices(len(sums))] = -np.inf
    return slice(*map(int, np.unravel_index(totals.argmax(), totals.shape)))
