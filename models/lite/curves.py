"""What the network gives, a tone curve for each place, and how it is laid on a picture."""

import math
from typing import TYPE_CHECKING, TypeVar

import cv2
import numpy as np

from ...core.arrays import RGB, Array, size_of
from ...core.image import resize

if TYPE_CHECKING:
    from torch import Tensor

Values = TypeVar("Values", Array, "Tensor")

CELL_PX = 16  # The network takes whole cells.
STRIDE_PX = 2 * CELL_PX  # A view's sides are multiples of this, since it is halved too.
_MAX_STRETCH = 3  # A view's side is at most so many times a square view's.
_BAND_PX = 32_000  # So many pixels, and their curves, stay in a core's cache.


def view_of(picture: RGB, view_px: int) -> RGB:
    """Return the picture in nearly its own shape, with the area of a square of `view_px`."""
    size = size_of(picture)
    stretch = min(max(math.sqrt(size[0] / size[1]), 1 / _MAX_STRETCH), _MAX_STRETCH)
    width, height = (max(1, round(view_px * s / STRIDE_PX)) for s in (stretch, 1 / stretch))
    # One side at a time, since OpenCV averages along neither if it enlarges the other.
    narrowed = resize(picture, (width * STRIDE_PX, len(picture)))
    return resize(narrowed, (width * STRIDE_PX, height * STRIDE_PX))


def curved(values: Values, gain: Values, veil: Values) -> Values:
    """Take a veil off values in 0..1. Added light shows most in the shadows, and so does this.

    Only the curves are enlarged. Each pixel goes through its own, so edges stay where they are.
    """
    shade = 1 - values
    result: Values = values + gain * values - veil * shade * shade
    return result


def apply_curves(picture: RGB, curves: Array) -> RGB:
    """Lay h×w×6 gains and veils on a uint8 picture of any size, a band of rows at a time."""
    height, width = picture.shape[:2]
    rows = [cv2.resize(part, (width, len(curves))) for part in np.split(curves, 2, axis=2)]
    places = ((np.arange(height) + 0.5) * len(curves) / height - 0.5).clip(0, len(curves) - 1)
    result, step = np.empty(picture.shape, np.uint8), max(1, _BAND_PX // width)
    for top in range(0, height, step):
        band = slice(top, top + step)
        near = np.arange(math.floor(places[band][0]), math.ceil(places[band][-1]) + 1)
        shares = (1 - abs(places[band, None] - near)).clip(0).astype(np.float32)
        gain, veil = (np.tensordot(shares, part[near[0] : near[-1] + 1], 1) for part in rows)
        values = curved(picture[band] * np.float32(1 / 255), gain, veil)
        cv2.addWeighted(values, 255, values, 0, 0, result[band], cv2.CV_8U)  # rounds and clips
    return result
