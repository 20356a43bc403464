"""Take a layer out of the panorama at its full size, in blocks that need little memory."""

import math
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from ...core.arrays import RGB, Array, Gray, size_of
from ...core.pane import Block, Pane, mirrored
from ...core.parallel import parallel_map
from ...core.sphere import sample, transform
from ..model import Pose
from .chart import locate, look_up
from .filters import blur
from .layer import Layer
from .optics import WHITE

_SLACK = math.radians(0.06)  # The parallax is known no better, so finer detail would be doubled.


def subtract(sphere: RGB, pose: Pose, layer: Layer) -> tuple[RGB, RGB, Gray]:
    """Return the transmission, the reflection and the confidence."""
    pane = Pane(1, *pose, *layer.extent.fov_deg)
    source = blur(sphere, math.hypot(layer.optics.blur, _SLACK) * len(sphere) / math.pi)

    def clean(part: tuple[Block, Array, Array, Array]) -> tuple[Block, Array, tuple[Array, ...]]:
        block, inside, x, y = part
        at = partial(look_up, places=locate(x, y))
        far = sample(source, transform(pane.frame, mirrored(x, y, at(layer.parallax))))
        confidence = cv2.convertScaleAbs(at(layer.confidence), alpha=255)
        chosen = confidence * (inside & layer.extent.holds(x, y))
        cosine = (x * x + y * y + 1) ** -0.5
        return block, chosen, (*_unmixed(sphere[block], far, cosine, layer, at), confidence)

    wholes = sphere.copy(), np.zeros(sphere.shape, np.uint8), np.zeros(sphere.shape[:2], np.uint8)
    for block, chosen, parts in parallel_map(clean, pane.covered(size_of(sphere))):
        for whole, part in zip(wholes, parts, strict=True):
            cv2.copyTo(part, chosen, whole[block])
    return wholes


def _unmixed(
    glass: RGB, far: RGB, cosine: Array, layer: Layer, at: Callable[[Array], Array]
) -> tuple[RGB, RGB]:
    optics, presence = layer.optics, at(layer.presence)[..., None]
    gain, light = optics.gain(cosine), optics.light(glass)
    reflection = at(layer.trust)[..., None] * gain * optics.light(far) + at(layer.rest)
    through = optics.levels((light - reflection.clip(0)) / optics.passed(cosine))
    smoothed = through + np.maximum(at(layer.smoothing), glass >= WHITE) * (
        at(layer.behind) - through
    )
    transmission = cv2.convertScaleAbs(glass + presence * (smoothed - glass))
    return transmission, optics.levels(presence * np.minimum(reflection, light))
