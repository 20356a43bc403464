"""Where the far side is no good reference for the reflection."""

import math

import cv2
import numpy as np

from ...core.arrays import Array
from .chart import chart_of
from .filters import blur, grown, resized
from .matching import Matcher

_SURE = 0.15  # support that chance does not give
_APART = 7  # pixels between two that show different things
_TEAR = 6  # pixels by which the far side moves between neighbours on different surfaces
_REFUTED = 0.1, 0.5  # the costs at which a match begins to look wrong, and is wrong
_CAMERA = math.radians(9)  # how far from the axis a camera's own reflection is looked for


def doubt_of(parallax: Array, support: Array) -> Array:
    """Return 0 where the far side shows the reflection, and up to 1 where it does not."""
    suspect = (hidden(parallax, support) | torn(parallax)) * (1 - support / 3).clip(0, 1)
    return np.asarray(np.maximum(suspect, _refuted(support)))


def hidden(parallax: Array, support: Array) -> Array:
    """Tell what the glass shows and the camera cannot see, since a nearer thing is in its way."""
    chart, sure = chart_of(len(parallax)), support > _SURE
    # Sources are binned in twos, since the mirror shrinks things and its pixels leave gaps.
    width, height = (side // 2 for side in chart.far_size)
    columns, rows = ((place // 2).astype(np.intp) for place in chart.in_far(parallax))
    # Of two pixels that claim one source, the one nearer to the axis shows the nearer thing.
    first: Array = np.full((height, width), np.pi, np.float32)
    np.minimum.at(first, (rows[sure], columns[sure]), chart.angle[sure])
    first = cv2.erode(first, np.ones((3, 3), np.uint8))
    return np.asarray(chart.angle - first[rows, columns] > _APART * chart.step)


def torn(parallax: Array) -> Array:
    """Tell where the parallax jumps. Such an outline is known only to a cell or so."""
    shift = chart_of(len(parallax)).shift(parallax)
    return np.asarray(grown(shift) + grown(-shift) > _TEAR)


def own_reflection(matcher: Matcher, parallax: Array, support: Array) -> Array:
    """Return 1 where the glass shows the camera, which is the one thing that it cannot see.

    That is on the axis, where parallax moves next to nothing. So if the scene around does not
    carry on there, and nothing else matches, something unseen stands before it.
    """
    chart = matcher.chart
    around = np.full_like(parallax, np.median(parallax[chart.angle < 1.5 * _CAMERA]))
    broken = _refuted(resized(matcher.support(around), chart.size)) > 0.5
    own = broken & (support < _SURE) & (chart.angle < _CAMERA)
    return np.asarray(np.minimum(2 * blur(own.astype(np.float32), 1), 1))


def _refuted(support: Array) -> Array:
    return np.asarray(((-support - _REFUTED[0]) / (_REFUTED[1] - _REFUTED[0])).clip(0, 1))
