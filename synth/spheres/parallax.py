"""What the glass shows of a scene with depth: true parallax, with near things hiding far ones.

The camera and its mirror image both lie on the pane's axis. So a point stays in its half-plane
about that axis, and each half-plane is a problem in one dimension: a row of the tables here.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.sphere import Vectors

Nearness = Callable[[Vectors], Array]  # 1 ÷ metres along unit vectors in the pane's frame

EDGE = 0.05  # Distances that differ by more than this share belong to different things.
_TORN = 4  # A surface that would be stretched this many times is a gap between two things.
_ROWS = 64  # at a time


@dataclass(frozen=True)
class ParallaxMap:
    table: Array  # rows go round the axis, and columns from it to 90°

    def __call__(self, x: Array, y: Array) -> Array:
        """Return the parallax of what the glass shows along (x, y, 1)."""
        steps = len(self.table) / (2 * math.pi)
        columns = np.minimum(np.arctan(np.sqrt(x * x + y * y)) * steps, self.table.shape[1] - 1)
        rows = np.arctan2(y, x) * steps
        return keeping_edges(
            lambda how: cv2.remap(self.table, columns, rows, how, borderMode=cv2.BORDER_WRAP)
        )


def trace(nearness: Nearness, glass_distance_m: float, steps: int) -> ParallaxMap:
    """Project a scene into the mirrored camera, in `steps` steps a turn (a multiple of 4)."""
    step = 2 * math.pi / steps
    around = np.arange(steps, dtype=np.float32)[:, None] * step
    off_axis = np.arange(steps // 2, dtype=np.float32) * step  # from straight behind the camera
    sine, cosine = np.sin(off_axis), np.cos(off_axis)
    rows = []
    for turn in np.array_split(around, math.ceil(steps / _ROWS)):
        x, y = np.cos(turn) * sine, np.sin(turn) * sine
        baseline = 2 * glass_distance_m * nearness((x, y, np.broadcast_to(-cosine, x.shape)))
        ahead = np.maximum(baseline + cosine, 1e-6)  # of the mirrored camera, as a share of range
        lands = np.arctan2(sine, ahead) / step
        parallax = np.where(ahead > 1e-6, baseline / ahead, np.inf)
        rows.append(_fill_gaps(_nearest(lands, parallax, steps // 4), step))
    return ParallaxMap(np.concatenate(rows).astype(np.float32))


def keeping_edges(look_up: Callable[[int], Array]) -> Array:
    """Interpolate within surfaces but not between them, where a mean would float in the air."""
    smooth, sharp = look_up(cv2.INTER_LINEAR), look_up(cv2.INTER_NEAREST)
    return np.where(abs(smooth - sharp) <= EDGE / 2 * sharp, smooth, sharp)


def _nearest(lands: Array, parallax: Array, width: int) -> Array:
    """Draw the line from each point to the next, nearest on top. Cells that none meets get -1."""
    cells = np.ceil(lands).astype(np.intp).clip(0, width)
    before_glass = np.maximum(parallax[:, :-1], parallax[:, 1:]) <= 2
    crossed = np.diff(cells) * (before_glass & (np.diff(lands) < _TORN))
    table = np.full((len(lands), width), -1, np.float32)
    for offset in range(_TORN):
        rows, points = np.nonzero(crossed > offset)
        start, end = (rows, points), (rows, points + 1)
        columns = cells[start] + offset
        along = ((columns - lands[start]) / (lands[end] - lands[start])).astype(np.float32)
        values = parallax[start] + along * (parallax[end] - parallax[start])
        np.maximum.at(table.reshape(-1), rows * width + columns, values)
    return table


def _fill_gaps(table: Array, step: float) -> Array:
    """Give a parallax to what the mirror shows and the camera cannot see.

    A gap opens on the outer side of a near thing, so what lies further out is its backdrop. That
    is folded back over the gap. Its parallax alone would show the near thing a second time.
    """
    width, seen = table.shape[1], table >= 0
    rows, gaps = np.nonzero(~seen)
    ends = np.abs(np.diff(table, append=np.inf)) > EDGE * np.maximum(table, EDGE)
    edges = _next(seen)[rows, gaps]
    room = _next(ends)[rows, edges] - edges
    # The fold goes to and fro within the backdrop, so that it takes in no third thing.
    folded = edges + room - abs((edges - gaps) % np.maximum(2 * room, 1) - room)
    # With nothing further out, the scene has ended at the glass, and its last part is drawn out.
    donors = np.where(seen[rows, edges], folded, width - 1 - seen[:, ::-1].argmax(axis=1)[rows])
    slope = np.tan(np.maximum(np.arange(width), 0.5) * step)
    table[rows, gaps] = 1 - (1 - table[rows, donors].clip(0)) * slope[gaps] / slope[donors]
    return table


def _next(flags: Array) -> Array:
    """Return for each cell the first flagged column from there on, or else the last column."""
    columns = np.where(flags, np.arange(flags.shape[1]), flags.shape[1] - 1)
    return np.minimum.accumulate(columns[:, ::-1], axis=1)[:, ::-1]
