"""The cost of a guess at the parallax: how cluttered the picture is once that reflection is gone.

Two pictures on top of each other hold more detail than one. Taking out the right reflection
leaves less of it, and a wrong one adds more.
"""

import cv2
import numpy as np

from ...core.arrays import Array
from .chart import Sides, chart_of
from .filters import OPPONENTS, blur, detail, grown, resized
from .optics import NOISE, WHITE, Optics

_CELL = 4  # pixels that share a cost, each way
# A guess is tried at this share of its strength. In full, one that is half a pixel off would cost
# more than a blank wall, which adds nothing wherever it is put.
_CAUTION = 0.55
_OVERDRAWN = 0.05  # the cost of each level by which a reflection is brighter than the picture
_SUM = np.ones((1, 3), np.float32)


class Matcher:
    """Both sides as light, on a chart of `size`."""

    def __init__(self, sides: Sides, optics: Optics, size: int) -> None:
        self.optics, self.chart, self.cells = optics, chart_of(size), chart_of(size // _CELL)
        self.glass = resized(optics.light(sides.glass), size)
        far = cv2.resize(optics.light(sides.far), self.chart.far_size, interpolation=cv2.INTER_AREA)
        self.far = blur(far, optics.blur / self.chart.step)
        self.gain = optics.gain(np.cos(self.chart.angle))
        levels = resized(sides.glass, size)
        self.per_level = optics.per_level(blur(levels, 1))
        clipped = grown(levels) >= WHITE
        self._to_levels = (~clipped & self.chart.usable[..., None]) / self.per_level
        self._to_cost = -_OVERDRAWN / resized(self.per_level, self.cells.size)
        self._untouched = self.clutter(self.glass)

    def reflection(self, parallax: Array) -> Array:
        return cv2.multiply(self.chart.mirror(self.far, parallax), self.gain)

    def clutter(self, light: Array) -> Array:
        """Return each cell's logarithm of detail, in which a strong edge hides no faint match."""
        bands = cv2.transform(cv2.multiply(detail(light), self._to_levels), OPPONENTS)
        energy = resized(np.square(bands, out=bands), 2 * self.cells.size)
        return resized(cv2.transform(np.log(energy + NOISE**2), _SUM), self.cells.size)

    def cost(self, parallax: Array) -> Array:
        """Return for each cell what that reflection does: below 0, it explains something."""
        rest = cv2.scaleAdd(self.reflection(parallax), -_CAUTION, self.glass)
        overdrawn = (resized(rest, self.cells.size) * self._to_cost).clip(0, 1)
        return np.asarray(self.clutter(rest) - self._untouched + cv2.transform(overdrawn, _SUM))

    def support(self, parallax: Array) -> Array:
        """Return how much that reflection explains in each cell and those around it."""
        return -blur(self.cost(parallax), 1.5)
