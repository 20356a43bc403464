"""What lies behind the glass where the picture is white, and the subtraction gives only a bound."""

import cv2
import numpy as np

from ...core.arrays import Array
from .filters import spread

LIFT = 0.3
ROUNDS = 3
DEEP = 6


def unclipped(least: Array, clipped: Array) -> Array:
    """Take levels that are lower bounds where `clipped`, and return the likeliest ones.

    Each channel follows the one before it, which is clipped less, at the difference around it.
    """
    guide, planes = np.zeros_like(least[..., 0]), list(cv2.split(least))
    for channel in np.argsort(clipped.sum(axis=(0, 1))):
        low, unknown = planes[channel], clipped[..., channel]
        weights = (~unknown).astype(np.float32)
        for _ in range(ROUNDS):
            guess = guide + spread(np.where(weights > 0, low - guide, 0), weights)
            weights[guess < low] = 1
        guess = np.clip(guess, low, 255)
        depth = cv2.distanceTransform(clipped.all(axis=2).astype(np.uint8), cv2.DIST_L2, 3)
        guess += (255 - guess) * LIFT * depth / (depth + DEEP)
        planes[channel] = guide = np.where(unknown, guess, low)
    return cv2.merge(planes)
