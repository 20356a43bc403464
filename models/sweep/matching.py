"""The cost of a guess at the parallax: how cluttered the picture is once that reflection is gone.

Two pictures on top of each other hold more detail than one. Taking out the right reflection
leaves less of it, and a wrong one adds more.
"""

import math

import cv2
import numpy as np

from ...core.arrays import Array
from .chart import Sides, chart_of
from .filters import OPPONENTS, blur, detail, resized
from .optics import WHITE, Optics

CELL = 4  # pixels that share a cost, each way
_OVERDRAWN = 0.05  # the cost of each level by which a reflection is brighter than the picture
PRE = 0
SHRINK = 0.55
NZ = 0.8
POOL = 2
_SUM = np.ones((1, 3), np.float32)


class Matcher:
    def __init__(self, sides: Sides, optics: Optics, size: int) -> None:
        self.chart, self.cells, self.optics = chart_of(size), size // CELL, optics
        self.glass = resized(optics.light(sides.glass), size)
        self.far = cv2.resize(
            optics.light(sides.far), self.chart.far_size, interpolation=cv2.INTER_AREA
        )
        self.gain = cv2.merge([optics.gain(np.cos(self.chart.angle))] * 3)
        levels = resized(sides.glass, size)
        self.per_level = optics.per_level(blur(levels, 1))
        clipped = cv2.dilate(levels, np.ones((3, 3), np.uint8)) >= WHITE
        self._scale = (~clipped & self.chart.usable[..., None]) / self.per_level
        self._coarse_scale = _OVERDRAWN / resized(self.per_level, self.cells)
        self._soft_glass, self._soft_far = (
            blur(self.glass, PRE),
            blur(self.far, math.hypot(PRE, optics.blur / self.chart.step)),
        )
        self._cautious = self.gain * SHRINK
        self._untouched = self.clutter(self._soft_glass)

    def reflection(self, parallax: Array | float) -> Array:
        mirror = blur(self.chart.mirror(self.far, parallax), self.optics.blur / self.chart.step)
        return cv2.multiply(mirror, self.gain)

    def bands(self, light: Array) -> Array:
        """Return the detail in levels, as brightness and two colour differences."""
        return cv2.transform(cv2.multiply(detail(light), self._scale), OPPONENTS)

    def clutter(self, light: Array) -> Array:
        """Return each cell's logarithm of detail, so that one strong edge hides no faint match."""
        energy = resized(np.square(self.bands(light)), POOL * self.cells)
        return resized(cv2.transform(np.log(energy + NZ**2), _SUM), self.cells)

    def cost(self, parallax: Array | float) -> Array:
        """Return for each cell what that reflection does: below 0, it explains something."""
        reflection = cv2.multiply(self.chart.mirror(self._soft_far, parallax), self._cautious)
        rest = cv2.subtract(self._soft_glass, reflection)
        overdrawn = (resized(rest, self.cells) * -self._coarse_scale).clip(0, 1)
        return np.asarray(self.clutter(rest) - self._untouched + cv2.transform(overdrawn, _SUM))
