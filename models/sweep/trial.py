"""Put a pose on trial: with glass there, taking its reflection out makes the picture plainer."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.arrays import RGB, Array
from ...core.colour import to_gray
from ..model import Pose
from .chart import COARSE, FINE, MEDIUM, Sides
from .filters import blur, detail, resized
from .fit import fit_optics
from .matching import Matcher
from .optics import Optics
from .parallax import Costs, polish

_CORE = math.radians(46)  # A trial looks this far from the axis.
_BEST_SHARE = 0.2  # Only where the transmission is plain does a reflection show clearly.
_ALIKE = math.exp(-0.4)  # Brightnesses or contrasts in a higher ratio could be one thing's.


@dataclass(frozen=True)
class Glass:
    pose: Pose
    sides: Sides
    optics: Optics  # a first fit
    evidence: float  # the support of the best cells, less what symmetry would explain


def trial(sphere: RGB, pose: Pose) -> Glass:
    """Sweep at a low resolution, fit the optics, and see how much they explain."""
    sides, optics = Sides.of(sphere, pose, FINE if sphere.shape[1] > 1400 else MEDIUM), Optics()
    for size in (COARSE, MEDIUM):  # The first sweep has to guess the optics.
        costs = Costs.of(Matcher(sides, optics, COARSE), pose)
        matcher = Matcher(sides, optics, size)
        parallax = polish(matcher, costs.solve(matcher.chart)[0])
        support = matcher.support(parallax) - (matcher.cells.angle > _CORE)
        optics = fit_optics(sides, parallax, support, optics)
    matcher = Matcher(sides, optics, MEDIUM)
    support, core = matcher.support(parallax), matcher.cells.angle < _CORE
    whole, unlike = _best(support[core]), _best((support * ~_twins(matcher, parallax))[core])
    # Where twins give most of the support, the rest is likely theirs too.
    return Glass(pose, sides, optics, unlike * unlike / max(whole, unlike, 1e-6))


def _best(support: Array) -> float:
    return max(float(np.sort(support)[-round(_BEST_SHARE * len(support)) :].mean()), 0)


def _twins(matcher: Matcher, parallax: Array) -> Array:
    """Tell which cells look like a copy of their source, as in a symmetric hall or a mirror.

    A reflection is much dimmer than its source, or else is veiled by what lies behind the glass.
    """
    lights = matcher.glass, matcher.chart.mirror(matcher.far, parallax)
    greys = [to_gray(matcher.optics.levels(light)).astype(np.float32) for light in lights]
    mean, far_mean = (blur(resized(grey, matcher.cells.size), 1) + 5 for grey in greys)
    power, far_power = (
        blur(resized(detail(grey) ** 2, matcher.cells.size), 1) + 0.3 for grey in greys
    )
    brightness, contrast = mean / far_mean, np.sqrt(power / far_power)
    return np.asarray((brightness > _ALIKE) & (contrast > _ALIKE * brightness))
