"""The three things that `--depth` can be: a wall, a relief, or a panorama's own depth map."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.depth import filled
from ...core.pane import Pane, wall_parallax
from ...core.sphere import Vectors, sample, transform
from .parallax import EDGE, keeping_edges, trace

Parallax = Callable[[Array, Array], Array | float]  # of what the glass shows along (x, y, 1)
Wall = tuple[float, float]  # its nearest and farthest metres
Knots = list[list[float]]  # a wall's distances in metres, evenly over the far hemisphere

_KNOTS = 3
_RELIEF_PX, _RELIEF_STEPS = 128, 512
_MAP_STEPS = 1024, 4096  # at least, at most


def draw_knots(near_m: float, far_m: float, rng: np.random.Generator) -> Knots:
    """Return distances from `near_m` to `far_m` in a random order, even in their parallax."""
    if near_m == far_m:
        return [[near_m]]
    metres = 1 / rng.permutation(np.linspace(1 / near_m, 1 / far_m, _KNOTS**2))
    knots: Knots = metres.round(4).reshape(_KNOTS, _KNOTS).tolist()
    return knots


def behind_wall(pane: Pane, knots: Knots) -> Parallax:
    """Return the parallax of a wall that is flat, or swells smoothly from knot to knot."""
    if len(knots) == 1:
        return lambda x, y: wall_parallax(pane.distance_m, knots[0][0])
    coarse = 1 / np.array(knots, np.float32)
    relief = cv2.resize(coarse, (_RELIEF_PX, _RELIEF_PX), interpolation=cv2.INTER_CUBIC)
    relief = relief.clip(coarse.min(), coarse.max())

    def nearness(vectors: Vectors) -> Array:
        (x, y, z), half = vectors, (_RELIEF_PX - 1) / 2
        maps = (1 + x) * half, (1 - y) * half
        wall = cv2.remap(relief, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(wall * np.maximum(-z, 0))

    return trace(nearness, pane.distance_m, _RELIEF_STEPS)


@dataclass(frozen=True)
class DepthMap:
    metres: Array  # along each ray of the whole sphere; 0 where unknown

    def parallax(self, pane: Pane) -> Parallax:
        def nearness(vectors: Vectors) -> Array:
            rays = transform(pane.frame, vectors)
            return keeping_edges(lambda how: sample(self._nearness, rays, how))

        steps = int(np.clip(self.metres.shape[1], *_MAP_STEPS)) // 4 * 4
        return trace(nearness, pane.distance_m, steps)

    def hides(self, pane: Pane, x: Array, y: Array) -> Array:
        """Tell where something stands between the camera and the glass."""
        rays = transform(pane.frame, (x, y, np.ones_like(x)))
        glass_m = pane.distance_m * np.sqrt(x * x + y * y + 1)
        metres = keeping_edges(lambda how: sample(self.metres, rays, how))
        return np.asarray((metres > 0) & (metres < glass_m))

    @cached_property
    def _nearness(self) -> Array:
        nearness = filled((self.metres > 0) / np.maximum(self.metres, 1e-3))
        # A near thing's colour bleeds past its outline, and would stay behind as a halo.
        grown = cv2.dilate(nearness, np.ones((3, 3), np.uint8))
        return np.where(grown > (1 + 2 * EDGE) * nearness, grown, nearness)
