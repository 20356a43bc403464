"""From the view that faces a panorama's glass back to the panorama. It needs no torch."""

import math

import cv2
import numpy as np

from ..core.arrays import RGB, size_of
from ..core.pane import Pane
from .model import Pose

_FEATHER = 0.02  # of the way from the view's middle to its edge


def pasted(sphere: RGB, pose: Pose, before: RGB, after: RGB) -> RGB:
    """Return `sphere` with the change that took its 90° view at `pose` from `before` to `after`.

    Only the change is resampled, so the sphere keeps its own detail, however small the view is.
    Within the view it applies in full. Just outside it fades out, and no other pixel is touched.
    """
    change = np.subtract(after, before, dtype=np.float32)
    width, height = size_of(change)
    # A view that is finer than the sphere would alias.
    if (ratio := math.pi * width / sphere.shape[1]) > 2:
        change = cv2.GaussianBlur(change, (0, 0), ratio / 4)
    fov_deg = math.degrees(2 * math.atan(1 + _FEATHER))
    result = sphere.copy()
    for block, inside, x, y in Pane(1, *pose, fov_deg, fov_deg).covered(size_of(sphere)):
        columns, rows = ((1 + x) * width - 1) / 2, ((1 - y) * height - 1) / 2
        there = cv2.remap(change, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        weight = inside * (1 + (1 - np.maximum(abs(x), abs(y))) / _FEATHER).clip(0, 1)
        result[block] = np.rint(result[block] + there * weight[..., None]).clip(0, 255)
    return result
