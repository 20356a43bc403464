"""Take a layer out of the panorama at its full size, in blocks that need little memory."""

import math

import cv2
import numpy as np

from ...core.arrays import RGB, Array, Gray, size_of
from ...core.pane import Pane, mirrored
from ...core.sphere import sample, transform
from ..model import Pose
from .chart import look_up
from .filters import blur
from .layer import Layer
from .optics import WHITE

BL = 1.0


def subtract(sphere: RGB, pose: Pose, layer: Layer) -> tuple[RGB, RGB, Gray]:
    """Return the transmission, the reflection and the confidence."""
    extent = layer.extent
    reach = max(-extent.left, extent.right), max(-extent.bottom, extent.top)
    pane = Pane(1, *pose, *(2 * math.degrees(math.atan(slope)) for slope in reach))
    source = blur(sphere, BL * layer.optics.blur * len(sphere) / math.pi)
    wholes = sphere.copy(), np.zeros(sphere.shape, np.uint8), np.zeros(sphere.shape[:2], np.uint8)
    for block, inside, x, y in pane.covered(size_of(sphere)):
        parallax = look_up(layer.parallax, x, y)
        far = sample(source, transform(pane.frame, mirrored(x, y, parallax)))
        chosen = (inside & extent.holds(x, y)).astype(np.uint8)
        for whole, part in zip(wholes, _unmixed(sphere[block], far, layer, x, y), strict=True):
            cv2.copyTo(part, chosen, whole[block])
    return wholes


def _unmixed(glass: RGB, far: RGB, layer: Layer, x: Array, y: Array) -> tuple[RGB, RGB, Gray]:
    optics = layer.optics
    trust, rest, behind = (
        look_up(image, x, y) for image in (layer.trust, layer.rest, layer.behind)
    )
    gain, light = optics.gain((x * x + y * y + 1) ** -0.5), optics.light(glass)
    reflection = ((trust * gain)[..., None] * optics.light(far) + rest).clip(0, light)
    through = optics.levels((light - reflection) / optics.passed(gain)[..., None])
    through = np.where(glass >= WHITE, np.maximum(through, cv2.convertScaleAbs(behind)), through)
    return through, optics.levels(reflection), cv2.convertScaleAbs(trust, alpha=255)
