"""Where the far side is no good reference for the reflection."""

import cv2
import numpy as np

from ...core.arrays import Array
from .chart import Chart

SURE = 0.15
APART = 3.0
MIS = 0.1
MISW = 0.4
EDGE = 2.0


def hidden(chart: Chart, parallax: Array, support: Array) -> Array:
    """Tell what the glass shows and the camera cannot see, since a nearer thing is in its way."""
    columns, rows = (np.rint(place / 2).astype(np.intp) for place in chart.in_far(parallax))
    width, height = (side // 2 + 1 for side in chart.far_size)
    rows %= height - 1
    # Of two pixels that claim one source, the one nearer to the axis is nearer to the camera.
    first = np.full((height, width), np.pi, np.float32)
    sure = support > SURE
    np.minimum.at(first, (rows[sure], columns[sure]), chart.angle[sure])
    first = cv2.erode(first, np.ones((3, 1), np.uint8))
    return np.asarray(chart.angle - first[rows, columns] > APART * chart.step)


def torn(chart: Chart, parallax: Array) -> Array:
    """Tell where the parallax jumps. Such an outline is known only to a cell or so."""
    shift = (chart.source(parallax) - chart.angle) / chart.step
    return cv2.morphologyEx(shift, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 2 * EDGE + 2


def refuted(support: Array) -> Array:
    """Return from 0 to 1 how surely taking the reflection out adds detail that was not there."""
    return np.asarray(((-support - MIS) / MISW).clip(0, 1))
