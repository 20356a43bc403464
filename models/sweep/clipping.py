"""What lies behind the glass where the picture is white, so that subtracting gives only a bound."""

import cv2
import numpy as np

from ...core.arrays import Array
from .filters import grown, roughness, spread

# What clips is brighter than what is around it and does not. The guess goes up to this share of
# the way to white: for the first channel, and for those that follow it.
_LIFT = 0.6
_FURTHER_LIFT = 0.2
_RISE = 0.025  # how fast it gets there, for each level by which the rim is rough


def unclipped(least: Array, clipped: Array) -> Array:
    """Take levels that are lower bounds where `clipped`, and return the likeliest ones.

    Each channel follows the one before it, which is clipped less, at the difference around it.
    """
    planes, guide, lift = list(cv2.split(least)), np.zeros_like(least[..., 0]), _LIFT
    for channel in np.argsort(clipped.sum(axis=(0, 1))):
        low, unknown = planes[channel], clipped[..., channel].astype(np.float32)
        guess = np.clip(guide + spread(low - guide, 1 - unknown), low, 255)
        # A wall that drifts into white is only just past it. A window is far past.
        steep = spread(np.sqrt(roughness(low)), grown(unknown) - unknown)
        rise = _RISE * steep * cv2.distanceTransform(unknown.astype(np.uint8), cv2.DIST_L2, 3)
        guess += (255 - guess) * lift * (1 - 1 / (1 + rise))
        planes[channel] = guide = np.where(unknown, guess, low)
        lift = _FURTHER_LIFT
    return cv2.merge(planes)
