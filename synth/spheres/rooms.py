"""Built-in scenes: rooms papered with photos, with lamps and balls, and with their true depth."""

from functools import cache

import cv2
import numpy as np

from ...core.arrays import RGB, Array
from ...core.builtin import builtin_photos
from ...core.colour import to_linear
from ...core.image import Photo, resize
from ...core.sphere import directions

ROOMS = 12
WIDTH_PX = 1024
_PAPER_PX = 192
_LAMP = 25  # times white


def render_room(number: int, width: int = WIDTH_PX) -> tuple[RGB, Array]:
    """Return a room's linear light, and the metres along each ray."""
    rng, size = np.random.default_rng(number), (width, width // 2)
    along = directions(np.arange(size[0]), np.arange(size[1])[:, None], size)
    rays = np.dstack(np.broadcast_arrays(*along))
    light, metres = _box(rays, rng)
    for _ in range(3):
        turn, radius = rng.uniform(0, 2 * np.pi), rng.uniform(0.15, 0.3)
        centre = 1.6 * np.array([np.sin(turn), rng.uniform(-0.5, 0.3), np.cos(turn)])
        closest = rays @ centre.astype(np.float32)
        half_chord = np.sqrt(np.maximum(closest**2 - float(centre @ centre - radius**2), 0))
        hit = (half_chord > 0) & (closest > 0) & (closest - half_chord < metres)
        metres[hit] = (closest - half_chord)[hit]
        upward = (rays[hit, 1] * metres[hit] - centre[1]) / radius
        light[hit] = (0.6 + 0.4 * upward[:, None]) * rng.uniform(0, 1, 3) ** 2
    return light, metres


def _box(rays: Array, rng: np.random.Generator) -> tuple[RGB, Array]:
    """Return the walls, floor and ceiling, each with a photo of its own."""
    low = -rng.uniform((2, 1.4, 2), (5, 1.7, 5)).astype(np.float32)
    high = rng.uniform((2, 1.4, 2), (5, 2.2, 5)).astype(np.float32)
    reach = abs(np.where(rays > 0, high, low)) / np.maximum(abs(rays), 1e-9)
    axis, metres = reach.argmin(axis=2), reach.min(axis=2)
    x, y, z = np.moveaxis((rays * metres[..., None] - low) / (high - low), 2, 0)
    face = 2 * axis + (np.choose(axis, [x, y, z]) > 0.5)
    across, down = np.where(axis == 0, z, x), np.where(axis == 1, 3 * z % 1, 1 - y)
    papers = rng.permutation(_papers())[:6] * rng.uniform(0.4, 1, (6, 1, 1, 1)).astype(np.float32)
    columns = (2 * across % 1) * (_PAPER_PX - 1)  # Twice to a wall keeps a photo near its shape.
    rows = down * (_PAPER_PX - 1) + face.astype(np.float32) * _PAPER_PX
    light = cv2.remap(np.concatenate(papers), columns, rows, cv2.INTER_LINEAR)
    light[(face == 3) & (abs(x * 3 % 1 - 0.5) < 0.06) & (abs(z * 3 % 1 - 0.5) < 0.2)] = _LAMP
    return light, metres


@cache
def _papers() -> Array:
    photos = (Photo(name, data).pixels() for name, data in builtin_photos().items())
    return np.stack([to_linear(resize(photo, (_PAPER_PX, _PAPER_PX))) for photo in photos])
