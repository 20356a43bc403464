"""The reflection on the chart: the far side where that can be trusted, and a guess elsewhere."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...core.arrays import Array
from .chart import Sides
from .clipping import unclipped
from .doubt import doubt_of, own_reflection
from .extent import Extent
from .filters import blur, grown, resized, roughness, spread
from .matching import Matcher
from .mend import error_in
from .optics import NOISE, WHITE, Optics
from .tint import absorption

# How wrong the reflection is expected to be, as a share of its brightness: in all, and from one
# pixel to the next.
_TRUSTED, _TRUSTED_STEP = 0.03, 0.003
_GUESSED, _GUESSED_STEP = 2.0, 0.3
_BLOWN, _BLOWN_STEP = 16.0, 0.05  # where the far side is clipped
_BLOWN_EDGE = 3.0  # A lamp's outline may be so many times as steep as the camera saw it.
_OVER_WHITE = 0.2  # What is clipped is at first taken to be this much brighter than white.
_CALM = 0.25  # Most of a picture's steps are far below their mean square.
_UNSEEN = 1e3  # a variance, for steps that say nothing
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
    smoothing: Array  # the share of detail finer than that which is left-over reflection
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
    known = cv2.merge([trust] * 3)
    seen = matcher.reflection(parallax)
    around = spread(seen, (known * inside) ** 2)

    # A blend of levels holds nothing brighter than white.
    blown = _clipped(sides.chart.mirror(sides.far, fine_parallax), chart.size) * optics.realism
    lamps = grown(blown) * known
    white = (_clipped(sides.glass, chart.size) > 0.5) & inside & (lamps < 0.5)
    guess = known * seen * (1 + _OVER_WHITE * blown) + (1 - known) * around
    calm = _calm(matcher, guess, (known * inside) ** 2 * (1 - lamps) * ~white)
    expected = _expected_error(seen, around, known, blown)
    error = error_in(
        matcher.glass - guess, calm + np.float32(_UNSEEN) * (white | ~inside), *expected
    )
    reflection = np.maximum(guess + error, 0)

    optics = replace(optics, absorbed=absorption(matcher, extent, guess))
    through = (matcher.glass - reflection) / optics.passed(np.cos(chart.angle))
    levels = optics.levels(np.where(inside, through, matcher.glass)).astype(np.float32)
    presence = (1 - own_reflection(matcher, parallax, support)) * chart.fading
    measured = trust * (1 - np.maximum(blown, white).mean(axis=2))
    rough = roughness(error)
    return Layer(
        optics,
        extent,
        fine_parallax,
        trust,
        rest=reflection - known * seen,
        behind=unclipped(levels, white),
        smoothing=rough / (rough + calm),
        presence=presence,
        confidence=presence * np.maximum(measured, _LEAST_CONFIDENCE),
    )


def _clipped(levels: Array, size: int) -> Array:
    return resized((levels >= WHITE).astype(np.float32), size)


def _calm(matcher: Matcher, reflection: Array, sure: Array) -> Array:
    """Return the variance of the transmission's steps, as it is nearby where that is `sure`."""
    variance = blur(roughness(matcher.glass - reflection), 2) + (2 * NOISE * matcher.per_level) ** 2
    return np.asarray(_CALM * np.exp(spread(np.log(variance), sure)))


def _expected_error(seen: Array, around: Array, known: Array, blown: Array) -> tuple[Array, Array]:
    """Return the variance of the error's steps, and that of the error itself."""
    usual, own, edges = blur(around, 6) ** 2 + 1e-6, seen**2, roughness(seen)
    guessed, lamps = 1 - known, grown(blown) * known
    steps = usual * _TRUSTED_STEP**2 + guessed * (usual * _GUESSED_STEP**2 + edges / 2)
    steps += blown * own * _BLOWN_STEP**2 + lamps * edges * _BLOWN_EDGE**2
    return steps, usual * (_TRUSTED**2 + guessed * _GUESSED**2) + lamps * own * _BLOWN**2
