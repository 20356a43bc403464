"""Find the glass anywhere on the sphere, from the picture alone.

Tiles vote for poses, coarse to fine. Symmetric buildings win votes too, so the winner must then
pass a trial.
"""

import math

from ...core.arrays import RGB
from ...core.panorama import Panorama
from ...core.parallel import parallel_map
from ...core.sphere import degrees_apart
from ..model import Pose
from .filters import narrowed
from .tiles import Match, Tiling
from .trial import Glass, trial

ENOUGH = 0.07  # evidence for glass. A few glazed doors in a wall give 0.05.
_ENOUGH_IF_TOLD = 0.02
_WORKING_WIDTH = 2048  # A wider sphere is measured at this width, and cleaned at its own.
_SPACING_DEG = 14  # The first two tilings look a little over half of this each way.
_ANYWHERE = Tiling(width=360, across=3, tile=20, window=48, parallaxes=12)
_CLOSER = Tiling(width=480, across=5, tile=18, window=54, parallaxes=14)
_MIDDLE = Tiling(width=720, across=6, tile=24, window=36, parallaxes=24)
_FINE = Tiling(width=1440, across=8, tile=32, window=40, parallaxes=48)
_SHORTLIST = 16
_RIVAL = 0.6  # A pose with this share of the best one's votes gets a trial too.


def find_pose(panorama: Panorama) -> Pose | None:
    """Return the yaw and pitch that face a panorama's glass, or None if it has none."""
    glass = find_glass(panorama)
    return glass.pose if glass else None


def find_glass(panorama: Panorama, near: Pose | None = None) -> Glass | None:
    """Return a panorama's glass, if it has any. With `near`, look only within 7° of that."""
    glass = likeliest_glass(panorama, near)
    return glass if glass.evidence >= (_ENOUGH_IF_TOLD if near else ENOUGH) else None


def likeliest_glass(panorama: Panorama, near: Pose | None = None) -> Glass:
    """Return what looks most like glass, however little."""
    sphere = narrowed(panorama.pixels, _WORKING_WIDTH)
    if near:  # A faint reflection's few votes may lead away from a pose that was right.
        matches = _ranked(_CLOSER, sphere, [near])
        starts = [near, matches[0].pose]
    else:  # Most glass is upright, so the horizon gets a closer look.
        anywhere = [pose for pitch in range(-84, 85, _SPACING_DEG) for pose in _ring(pitch)]
        upright = [*_ring(-_SPACING_DEG / 2), *_ring(_SPACING_DEG / 2)]
        rankings = _ranked(_ANYWHERE, sphere, anywhere), _ranked(_CLOSER, sphere, upright)
        starts = [match.pose for matches in rankings for match in matches[:_SHORTLIST]]
    best, *others = _ranked(_MIDDLE, sphere, starts)
    # With no parallax, votes cannot tell the glass from the side that it mirrors. A trial can.
    rivals = [
        match.pose
        for match in others
        if match.votes > _RIVAL * best.votes and degrees_apart(match.pose, best.pose) > 3
    ]
    finalists = _ranked(_FINE, sphere, [best.pose, *rivals[:1]])
    return max((trial(sphere, match.pose) for match in finalists), key=lambda g: g.evidence)


def _ring(pitch_deg: float) -> list[Pose]:
    """Return poses all round, close enough together on the ring's wider side too."""
    count = math.ceil(360 / _SPACING_DEG * math.cos(math.radians(max(abs(pitch_deg) - 4, 0))))
    return [(360 * step / count, pitch_deg) for step in range(count)]


def _ranked(tiling: Tiling, sphere: RGB, starts: list[Pose]) -> list[Match]:
    texture = tiling.texture(sphere)
    matches = parallel_map(lambda start: tiling.best(texture, start), starts)
    return sorted(matches, key=lambda match: -match.votes)
