"""Equirectangular panoramas: pixels, directions, and perspective views.

x points right, y up, and z at the panorama's centre. Yaw turns right and pitch up. A direction is
three arrays, one for each axis, which may be of any length and of any shapes that broadcast.
"""

import math

import cv2
import numpy as np

from .arrays import Array, Size, size_of

Vectors = tuple[Array, Array, Array]  # x, y, z


def rotation(yaw_deg: float, pitch_deg: float) -> Array:
    """Return the 3×3 matrix whose columns are right, up and ahead for one who faces that way."""
    yaw, pitch = math.radians(yaw_deg), math.radians(pitch_deg)
    right = [math.cos(yaw), 0, -math.sin(yaw)]
    ahead = [math.sin(yaw) * math.cos(pitch), math.sin(pitch), math.cos(yaw) * math.cos(pitch)]
    return np.column_stack([right, np.cross(ahead, right), ahead])


def facing(direction: Array) -> tuple[float, float]:
    """Return the yaw and pitch, in degrees, of one who faces that way."""
    x, y, z = direction
    return math.degrees(math.atan2(x, z)), math.degrees(math.atan2(y, math.hypot(x, z)))


def degrees_apart(a: tuple[float, float], b: tuple[float, float]) -> float:
    """Return the angle between two ways to face, each a yaw and a pitch."""
    return math.degrees(math.acos(np.clip(rotation(*a)[:, 2] @ rotation(*b)[:, 2], -1, 1)))


def transform(matrix: Array, vectors: Vectors) -> Vectors:
    """Multiply each vector by a 3×3 matrix."""
    x, y, z = (a * vectors[0] + b * vectors[1] + c * vectors[2] for a, b, c in matrix.tolist())
    return x, y, z


def directions(columns: Array, rows: Array, size: Size) -> Vectors:
    """Return the unit vectors that those pixels of a panorama of `size` look along."""
    yaw = (np.asarray(columns, np.float32) + 0.5) * (2 * math.pi / size[0]) - math.pi
    pitch = math.pi / 2 - (np.asarray(rows, np.float32) + 0.5) * (math.pi / size[1])
    return np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)


def pixels(vectors: Vectors, size: Size) -> tuple[Array, Array]:
    """Return the columns and rows at which a panorama of `size` shows those directions."""
    x, y, z = vectors
    yaw, pitch = np.arctan2(x, z), np.arctan2(y, np.sqrt(x * x + z * z))
    columns = yaw * (size[0] / 2 / math.pi) + (size[0] - 1) / 2
    rows = pitch * (-size[1] / math.pi) + (size[1] - 1) / 2
    return np.broadcast_to(columns, rows.shape), rows


def sample(panorama: Array, vectors: Vectors, interpolation: int = cv2.INTER_LINEAR) -> Array:
    """Return what a panorama shows along each of H×W directions, across the seam too."""
    columns, rows = pixels(vectors, size_of(panorama))
    # The border wraps both ways, and the zenith must not bleed into the nadir.
    maps = [np.asarray(m, np.float32) for m in (columns, rows.clip(0, len(panorama) - 1))]
    seen = cv2.remap(panorama, maps[0], maps[1], interpolation, borderMode=cv2.BORDER_WRAP)
    return seen.reshape(rows.shape + panorama.shape[2:])


def view_rays(fov_deg: float, size: int) -> Vectors:
    """Return (x, y, 1) for each pixel of a square view. `fov_deg` spans it from edge to edge."""
    steps = (np.arange(size, dtype=np.float32) * 2 + 1) / size - 1
    steps *= math.tan(math.radians(fov_deg / 2))
    return steps[None, :], -steps[:, None], np.ones((1, 1), np.float32)


def view(
    panorama: Array, yaw_deg: float, pitch_deg: float, fov_deg: float = 90.0, size: int = 512
) -> Array:
    """Return the square perspective view that faces that way, sampled bilinearly."""
    return sample(panorama, transform(rotation(yaw_deg, pitch_deg), view_rays(fov_deg, size)))
