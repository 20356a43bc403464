"""How far the glass reaches: the level rectangle in its plane that the evidence favours."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array
from .chart import REACH, Chart, look_up
from .filters import blur
from .matching import Matcher

_LUCK = 0.3
_BORDER = 5.0  # how many pixels' support a pixel of border is worth
_FRAME = 0.6  # what any straight edge counts for, beside one that the reflection explains
_CALM = 3.0  # levels. A smaller step is no edge.


@dataclass(frozen=True)
class Extent:
    """The pane's sides, as x and y at z = 1."""

    left: float
    right: float
    bottom: float
    top: float

    def holds(self, x: Array, y: Array) -> Array:
        return (self.left <= x) & (x <= self.right) & (self.bottom <= y) & (y <= self.top)

    def mask(self, chart: Chart) -> Array:
        return np.asarray(self.holds(*chart.rays[:2]) & chart.usable)


def find_extent(matcher: Matcher, reflection: Array, support: Array) -> Extent:
    """Weigh the cells' support within a rectangle, and the step in brightness along its sides."""
    chart = matcher.chart
    slopes = np.tan((np.arange(chart.size, dtype=np.float32) + 0.5) * chart.step - REACH)
    x, y = np.meshgrid(slopes, slopes)
    support = support.clip(-1, 1)
    area = look_up(support - _LUCK * abs(support), x, y)
    glass, layer = (look_up(image, x, y) for image in (matcher.glass, blur(reflection, 1)))
    through = look_up(matcher.optics.passed(matcher.gain), x, y)
    across, down = (
        _borders(
            matcher,
            *(np.ascontiguousarray(image.swapaxes(0, axis)) for image in (glass, layer, through)),
        )
        for axis in (1, 0)
    )
    rows = columns = slice(chart.size // 3, chart.size * 2 // 3)
    for _ in range(3):
        columns = _best_span(area.T, across, down, rows)
        rows = _best_span(area, down, across, columns)
    ends = columns.start, columns.stop, rows.start, rows.stop
    return Extent(*(math.tan(end * chart.step - REACH) for end in ends))


def _borders(matcher: Matcher, glass: Array, layer: Array, through: Array) -> Array:
    """Return how much it looks as if the glass began, and as if it ended, before each row."""
    levels, before, after = matcher.optics.levels, np.s_[:-3], np.s_[3:]
    seen = levels(glass)
    step = _size(seen[after], seen[before])
    frame = _FRAME * (step - cv2.blur(step, (1, 9)))
    begins, ends = (
        step - _size(seen[inner], levels(through[inner] * glass[outer] + layer[inner]))
        for inner, outer in ((after, before), (before, after))
    )
    scores = np.stack([begins, ends]).clip(0) + frame
    # Three rows see each step, and the smoothing picks the middle one.
    scores = np.stack([cv2.blur(score, (1, 3)) for score in scores])
    return _BORDER * np.pad(scores, ((0, 0), (2, 2), (0, 0)))


def _size(a: Array, b: Array) -> Array:
    return np.asarray(
        np.log(_CALM + cv2.transform(cv2.absdiff(a, b).astype(np.float32), np.full((1, 3), 1 / 3)))
    )


def _best_span(area: Array, borders: Array, sides: Array, within: slice) -> slice:
    """Return the best rows for a rectangle that has the columns `within`."""
    gains = area[:, within].sum(axis=1) + sides[0, within.start] + sides[1, within.stop]
    sums = np.concatenate([[0], gains.cumsum()])
    begins, ends = borders[:, :, within].sum(axis=2)
    totals = (ends + sums)[None, :] + (begins - sums)[:, None]
    totals[np.tril_indices(len(sums))] = -np.inf
    return slice(*map(int, np.unravel_index(totals.argmax(), totals.shape)))
