"""The reflection's light: the far side where that can be trusted, and a mended guess elsewhere."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Array
from .filters import blur, grown, roughness, spread
from .matching import Matcher
from .mend import error_in
from .optics import NOISE

# How wrong the reflection is expected to be, as a share of its brightness: in all, and from one
# pixel to the next.
_TRUSTED, _TRUSTED_STEP = 0.03, 0.003
_GUESSED, _GUESSED_STEP = 2.0, 0.3
_BLOWN, _BLOWN_STEP = 16.0, 0.05  # where the far side is clipped
_BLOWN_EDGE = 3.0  # A lamp's outline may be so many times as steep as the camera saw it.
_OVER_WHITE = 0.2  # What is clipped is at first taken to be this much brighter than white.
_CALM = 0.25  # Most of a picture's steps are far below their mean square.
_UNSEEN = 1e3  # a variance, for steps that say nothing


@dataclass(frozen=True)
class Reference:
    """What the far side gives. Each is a picture with three channels."""

    light: Array  # as the glass would reflect it
    trust: Array  # from 0 to 1
    blown: Array  # 1 where it is clipped, and so only a lower bound

    @property
    def lamps(self) -> Array:
        """What is blown, with its outline."""
        return np.asarray(grown(self.blown) * self.trust)


@dataclass(frozen=True)
class Estimate:
    guess: Array  # from the far side alone
    mended: Array
    smoothing: Array  # the share of detail finer than the chart that is left-over reflection

    @classmethod
    def of(cls, matcher: Matcher, reference: Reference, inside: Array, white: Array) -> Self:
        """Take also the pane's mask, and where the picture is clipped."""
        light, trust, blown = reference.light, reference.trust, reference.blown
        sure = (trust * inside) ** 2
        around = spread(light, sure)
        guess = trust * light * (1 + _OVER_WHITE * blown) + (1 - trust) * around
        rest = matcher.glass - guess
        calm = _calm(rest, matcher.per_level, sure * (1 - reference.lamps) * ~white)
        unseen = np.float32(_UNSEEN) * (white | ~inside)
        error = error_in(rest, calm + unseen, *_expected_error(reference, around))
        rough = roughness(error)
        return cls(guess, np.maximum(guess + error, trust * light * blown), rough / (rough + calm))


def _calm(rest: Array, per_level: Array, sure: Array) -> Array:
    """Return the variance of the transmission's steps, as it is nearby where that is `sure`."""
    variance = blur(roughness(rest), 2) + (2 * NOISE * per_level) ** 2
    return np.asarray(_CALM * np.exp(spread(np.log(variance), sure)))


def _expected_error(reference: Reference, around: Array) -> tuple[Array, Array]:
    """Return the variance of the error's steps, and that of the error itself."""
    usual, own, edges = blur(around, 6) ** 2 + 1e-6, reference.light**2, roughness(reference.light)
    guessed, lamps = 1 - reference.trust, reference.lamps
    steps = usual * _TRUSTED_STEP**2 + guessed * (usual * _GUESSED_STEP**2 + edges / 2)
    steps += reference.blown * own * _BLOWN_STEP**2 + lamps * edges * _BLOWN_EDGE**2
    return steps, usual * (_TRUSTED**2 + guessed * _GUESSED**2) + lamps * own * _BLOWN**2
