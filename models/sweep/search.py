"""Find the glass anywhere on the sphere, from the picture alone.

Tiles vote for poses, coarse to fine. Symmetric buildings win votes too, so the winner must then
pass a trial: taking its reflection out has to make the picture plainer.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...core.arrays import RGB
from ...core.panorama import Panorama
from ...core.parallel import parallel_map
from ...core.sphere import degrees_apart
from ..model import Pose
from .chart import Sides, chart_of
from .filters import blur, narrowed
from .fit import fit_optics
from .matching import Matcher
from .optics import Optics
from .parallax import field, planes, polish, sweep
from .tiles import Match, Tiling

WORKING_WIDTH = 2048  # Wider spheres are measured at this width, and cleaned at their own.
ENOUGH = 0.09  # evidence for glass
_ENOUGH_IF_TOLD = 0.01
_COARSE = Tiling(width=360, across=3, tile=20, window=48, parallaxes=12)
_MIDDLE = Tiling(width=720, across=6, tile=24, window=36, parallaxes=24)
_FINE = Tiling(width=1440, across=8, tile=32, window=40, parallaxes=48)
_SPACING_DEG = 14  # `_COARSE` looks 7.7° each way.
_SHORTLIST = 16
_RIVAL = 0.6  # A pose with this share of the best one's votes gets a trial too.
_CORE = math.radians(46)  # A trial looks this far from the axis.
_MIRROR = 200  # the level to which white is reflected by what is no window


@dataclass(frozen=True)
class Glass:
    pose: Pose
    sides: Sides
    optics: Optics  # a first fit
    evidence: float


def find_pose(panorama: Panorama) -> Pose | None:
    """Return the yaw and pitch that face a panorama's glass, or None if it has none."""
    glass = find_glass(panorama)
    return glass.pose if glass else None


def find_glass(panorama: Panorama, near: Pose | None = None) -> Glass | None:
    glass = likeliest_glass(panorama, near)
    return glass if glass.evidence >= (_ENOUGH_IF_TOLD if near else ENOUGH) else None


def likeliest_glass(panorama: Panorama, near: Pose | None = None) -> Glass:
    """Return what looks most like glass, however little."""
    sphere = narrowed(panorama.pixels, WORKING_WIDTH)
    matches = _best_first(_COARSE, sphere, [near] if near else _everywhere())
    best, *others = _best_first(_MIDDLE, sphere, [match.pose for match in matches[:_SHORTLIST]])
    # Where the mirrored scene is far away, the votes cannot tell the glass from the side it mirrors.
    rivals = [
        match.pose
        for match in others
        if match.votes > _RIVAL * best.votes and degrees_apart(match.pose, best.pose) > 3
    ]
    finalists = _best_first(_FINE, sphere, [best.pose, *rivals[:1]])
    trials = parallel_map(lambda match: _trial(sphere, match), finalists)
    return max(trials, key=lambda glass: glass.evidence)


def _everywhere() -> list[Pose]:
    poses = []
    for pitch in range(-84, 85, _SPACING_DEG):
        count = math.ceil(360 / _SPACING_DEG * math.cos(math.radians(max(abs(pitch) - 4, 0))))
        poses += [(yaw, float(pitch)) for yaw in np.linspace(-180, 180, count, False).tolist()]
    return poses


def _best_first(tiling: Tiling, sphere: RGB, starts: list[Pose]) -> list[Match]:
    texture = tiling.texture(sphere)
    matches = parallel_map(lambda start: tiling.best(texture, start), starts)
    return sorted(matches, key=lambda match: -match.votes)


def _trial(sphere: RGB, match: Match) -> Glass:
    """Sweep at a low resolution, fit the optics, and see how much they explain."""
    sides = Sides.of(sphere, match.pose, 800 if sphere.shape[1] > 1400 else 400)
    optics = Optics()
    for _ in range(2):
        matcher = Matcher(sides, optics, 200)
        cells = sweep(matcher, planes(matcher.chart, match.pose))
        parallax = polish(matcher, field(cells, matcher.chart), 2, 0.6)
        support = -blur(matcher.cost(parallax), 1) * (chart_of(matcher.cells).angle < _CORE)
        optics = fit_optics(sides, parallax, support, optics)
    matcher = Matcher(sides, optics, 400)
    parallax = polish(matcher, field(cells, matcher.chart), 2)
    support = -blur(matcher.cost(parallax), 1.5)[chart_of(matcher.cells).angle < _CORE]
    explained = np.sort(support)[-len(support) // 5 :].mean()
    is_window = (
        optics.levels(optics.head_on * optics.light(np.full((1, 1), 255, np.uint8))) < _MIRROR
    )
    return Glass(match.pose, sides, optics, float(match.votes * explained * is_window.item()))
