"""The map on which the work is done: a square picture about the glass's axis.

A pixel's distance from the middle is its angle from the axis. Unlike a perspective view, such a
chart holds a pane that fills nearly half the sphere, and at an even resolution.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import cv2
import numpy as np

from ...core.arrays import Array, Size
from ...core.sphere import Vectors, rotation, sample, transform
from ..model import Pose

COARSE, MEDIUM, FINE = 200, 400, 800  # sizes. The last is as fine as a sphere 1920 px wide.
REACH = math.radians(75)  # from the middle to each side
_FADE = math.radians(4)
_FAR_REACH = math.radians(135)  # What stands beside the glass is mirrored in it too.
_STEEPEST = math.radians(84)  # The corners would reach behind the pane.


@dataclass(frozen=True)
class Chart:
    size: int

    @property
    def step(self) -> float:
        """Radians in a pixel."""
        return 2 * REACH / self.size

    @property
    def far_size(self) -> Size:
        return round(_FAR_REACH / self.step), round(2 * math.pi / self.step)

    @cached_property
    def _polar(self) -> Array:
        steps = (np.arange(self.size) + 0.5) * self.step - REACH
        return (steps[None, :] - 1j * steps[:, None]).astype(np.complex64)

    @cached_property
    def turn(self) -> Array:
        """Each pixel's angle about the axis, from the right and upwards."""
        return np.asarray(np.angle(self._polar))

    @cached_property
    def angle(self) -> Array:
        """Each pixel's angle from the axis."""
        return np.asarray(np.minimum(abs(self._polar), _STEEPEST))

    @cached_property
    def usable(self) -> Array:
        return self.angle < np.float32(_STEEPEST)

    @cached_property
    def slope(self) -> Array:
        return np.asarray(np.tan(self.angle))

    @cached_property
    def rays(self) -> Vectors:
        """(x, y, 1) for each pixel, in the pane's frame."""
        x, y = self.slope * np.cos(self.turn), self.slope * np.sin(self.turn)
        return x, y, np.ones((1, 1), np.float32)

    @cached_property
    def fading(self) -> Array:
        """1, and 0 at the chart's rim, so that glass which reaches further gets no seam there."""
        to_sides = REACH - np.maximum(abs(self._polar.real), abs(self._polar.imag))
        return np.asarray((np.minimum(to_sides, _STEEPEST - self.angle) / _FADE).clip(0, 1))

    def shift(self, parallax: Array) -> Array:
        """Return how many pixels further from the axis the camera sees what each one mirrors."""
        return np.asarray((np.arctan2(self.slope, 1 - parallax) - self.angle) / self.step)

    def parallax(self, shift: Array) -> Array:
        """Undo `shift`."""
        return np.asarray(1 - self.slope / np.tan(np.maximum(self.angle + shift * self.step, 1e-4)))

    def in_far(self, parallax: Array) -> tuple[Array, Array]:
        """Return the columns and rows of `Sides.far` that the pixels mirror.

        Parallax moves a point only towards or away from the axis, which is along a row.
        """
        columns = np.arctan2(self.slope, 1 - parallax) / self.step - 0.5
        return columns.clip(0, self.far_size[0] - 1), self._far_rows

    def mirror(self, far: Array, parallax: Array) -> Array:
        """Return the far side as the glass would show it."""
        return cv2.remap(far, *self.in_far(parallax), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    @cached_property
    def _far_rows(self) -> Array:
        return self.turn / self.step - 0.5


def locate(x: Array, y: Array) -> tuple[Array, Array]:
    """Return how far across and down a chart the rays (x, y, 1) lie, from 0 to 1."""
    slope = np.maximum(np.sqrt(x * x + y * y), 1e-6)
    scale = np.arctan(slope) / slope / (2 * REACH)
    return 0.5 + x * scale, 0.5 - y * scale


def look_up(image: Array, places: tuple[Array, Array]) -> Array:
    """Return what a picture on a chart of any size shows at the places that `locate` gave."""
    columns, rows = (place * len(image) - 0.5 for place in places)
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


chart_of = cache(Chart)


@dataclass(frozen=True)
class Sides:
    """A sphere as the glass's side, and the side that it mirrors."""

    chart: Chart
    glass: Array  # on the chart
    far: Array  # rows go round the axis, and columns from straight behind the camera forwards

    @classmethod
    def of(cls, sphere: Array, pose: Pose, size: int) -> Self:
        chart, frame = chart_of(size), rotation(*pose)
        angle, turn = ((np.arange(n, dtype=np.float32) + 0.5) * chart.step for n in chart.far_size)
        sine, turn = np.sin(angle), turn[:, None]
        behind = np.cos(turn) * sine, np.sin(turn) * sine, -np.cos(angle)
        glass, far = (
            sample(sphere, transform(frame, rays), cv2.INTER_CUBIC) for rays in (chart.rays, behind)
        )
        return cls(chart, glass, far)
