"""All that was measured of a reflection, in the form in which it is subtracted at any size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...core.arrays import Array
from .chart import Sides
from .clipping import unclipped
from .doubt import doubt_of, own_reflection
from .estimate import Estimate, Reference
from .extent import Extent
from .filters import blur, resized
from .matching import Matcher
from .optics import WHITE, Optics
from .tint import absorption

_LEAST_CONFIDENCE = 0.1  # in a guess


@dataclass(frozen=True)
class Layer:
    """reflection = trust · gain · light(the far side at `parallax`) + rest. All are on charts."""

    optics: Optics
    extent: Extent
    parallax: Array
    trust: Array
    rest: Array
    behind: Array  # the transmission's levels, at the chart's resolution
    smoothing: Array  # how much of `behind` takes the place of the full-sized result
    presence: Array  # 0 where the picture is to be left alone, and else 1
    confidence: Array


def make_layer(
    matcher: Matcher, sides: Sides, pictured: Array, extent: Extent, fine_parallax: Array
) -> Layer:
    """`pictured` tells where the panorama, which may be cropped, has the reflection's source."""
    chart, optics = matcher.chart, matcher.optics
    parallax, inside = resized(fine_parallax, chart.size), extent.mask(chart)[..., None]
    support = resized(matcher.support(parallax), chart.size) * inside[..., 0]
    trust = (1 - blur(np.maximum(doubt_of(parallax, support), ~pictured), 1)).clip(0, 1)
    # A blend of levels holds nothing brighter than white.
    blown = _clipped(sides.chart.mirror(sides.far, fine_parallax), chart.size) * optics.realism
    reference = Reference(matcher.reflection(parallax), cv2.merge([trust] * 3), blown)
    white = (_clipped(sides.glass, chart.size) > 0.5) & inside & (reference.lamps < 0.5)
    estimate = Estimate.of(matcher, reference, inside, white)

    optics = replace(optics, absorbed=absorption(matcher, extent, estimate.guess))
    through = (matcher.glass - estimate.mended) / optics.passed(np.cos(chart.angle))
    levels = optics.levels(np.where(inside, through, matcher.glass)).astype(np.float32)
    presence = (1 - own_reflection(matcher, parallax, support)) * chart.fading
    measured = trust * (1 - np.maximum(blown, white).mean(axis=2))
    return Layer(
        optics,
        extent,
        fine_parallax,
        trust,
        rest=estimate.mended - reference.trust * reference.light,
        behind=unclipped(levels, white),
        smoothing=estimate.smoothing,
        presence=presence,
        confidence=presence * np.maximum(measured, _LEAST_CONFIDENCE),
    )


def _clipped(levels: Array, size: int) -> Array:
    return resized((levels >= WHITE).astype(np.float32), size)
