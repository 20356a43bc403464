"""A flat pane of glass before a 360° camera: where it is, what it mirrors, and how strongly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .arrays import Array, Size
from .sphere import Vectors, directions, rotation, transform

Number = TypeVar("Number", float, Array)
Block = tuple[slice, slice]  # a panorama's rows and columns

_BLOCK_PIXELS = 100_000


def fresnel(cosine: Number, index: float = 1.5) -> Number:
    """Return the share of unpolarised light that one air-glass surface reflects.

    `cosine` is that of the angle between the ray and the surface's normal.
    """
    inside = (cosine * cosine + (index**2 - 1)) ** 0.5  # `index` × the refracted ray's cosine
    across = (cosine - inside) / (cosine + inside)
    along = (index**2 * cosine - inside) / (index**2 * cosine + inside)
    share: Number = (across * across + along * along) / 2
    return share


def reflectance(cosine: Number, sheets: int = 1, index: float = 1.5) -> Number:
    """Return the share that parallel sheets reflect in all, with every bounce between them."""
    surface = fresnel(cosine, index)
    share: Number = 2 * sheets * surface / (1 + (2 * sheets - 1) * surface)
    return share


def path_within(cosine: Array, index: float = 1.5) -> Array:
    """Return how far a refracted ray goes within a sheet, in thicknesses."""
    return np.asarray((1 - (1 - cosine * cosine) / index**2) ** -0.5)


def wall_parallax(glass_distance_m: float, depth_m: float) -> float:
    """Return the parallax of a wall that is parallel to the pane, `depth_m` behind the camera."""
    return 2 * glass_distance_m / (2 * glass_distance_m + depth_m)


def mirrored(x: Array, y: Array, parallax: Array | float) -> Vectors:
    """Return where the camera itself sees what the glass shows along (x, y, 1), in its frame.

    The reflection is the view of a second camera, the first one's mirror image. `parallax` is the
    distance between the two ÷ the object's distance from the second, both along z. It is 0 at
    infinity, 1 beside the camera, and 2 at the glass.
    """
    return x, y, np.asarray(parallax - 1, np.float32)


@dataclass(frozen=True)
class Pane:
    """A rectangle about the point of its plane that is nearest to the camera.

    In its frame, the camera is at the origin, z points at that middle, and x is level.
    """

    distance_m: float
    yaw_deg: float
    pitch_deg: float
    fov_deg: float  # from its left edge to its right
    vertical_fov_deg: float

    @property
    def frame(self) -> Array:
        """The matrix that takes a direction from its frame to the panorama's."""
        return rotation(self.yaw_deg, self.pitch_deg)

    @property
    def reach(self) -> tuple[float, float]:
        """The x and y of its corner at z = 1."""
        x, y = (math.tan(math.radians(fov / 2)) for fov in (self.fov_deg, self.vertical_fov_deg))
        return x, y

    def covered(self, size: Size) -> Iterator[tuple[Block, Array, Array, Array]]:
        """Go over its part of a panorama in blocks, each small enough for the cache.

        Yield the block, which of its pixels are glass, and their x and y at z = 1. The other
        pixels get the middle's.
        """
        (right, top), frame = self.reach, self.frame.T
        columns, rows = np.arange(size[0]), np.arange(size[1])[:, None]
        corner_deg = math.degrees(math.atan(math.hypot(right, top)))
        first, last = (
            (90 - self.pitch_deg + side * corner_deg) / 180 * size[1] for side in (-1, 1)
        )
        height = 1 + _BLOCK_PIXELS // size[0]
        for start in range(max(0, int(first)), min(size[1], math.ceil(last)), height):
            band = slice(start, start + height)
            x, y, z = transform(frame, directions(columns, rows[band], size))
            glass = (abs(x) <= right * z) & (abs(y) <= top * z)
            runs = np.flatnonzero(np.diff(glass.any(axis=0), prepend=False, append=False))
            for run in map(slice, runs[::2], runs[1::2]):  # The seam cuts a pane in two.
                scale = glass[:, run] / np.maximum(z[:, run], 1e-6)
                yield (band, run), glass[:, run], x[:, run] * scale, y[:, run] * scale
