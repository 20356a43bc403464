"""Fit the optics to a picture: the right ones leave the least detail behind."""

from dataclasses import astuple, dataclass, replace
from typing import Self

import cv2
import numpy as np
from scipy.optimize import minimize

from ...core.arrays import RGB, Array
from .chart import Sides
from .filters import OPPONENTS, blur, resized
from .matching import Matcher
from .optics import WHITE, Optics

_GRID, _PATCHES = 50, 400  # The chart is cut into so many patches each way, and so many are used.
_SIDE = 4  # A patch is reduced to this, where blur and a slightly wrong parallax no longer count.
_BOUNDS = np.array([(1, 3), (0, 0.95), (0.01, 0.9), (0, 1.3)])  # of Optics' first four fields
_FIRST_STEPS = np.array([0.4, 0.3, 0.04, 0.4])
_OF_LEVELS = Optics(gamma=1, head_on=0.4, fresnel=0)
_SIGMAS = 0, 0.45, 0.6, 0.8, 1.1, 1.5, 2, 3, 4  # pixels
PRIOR = 0.01
EPS = 0.7


@dataclass(frozen=True)
class _Patches:
    """Squares of the chart, one below the other."""

    glass: RGB
    far: RGB
    calm: RGB  # each patch's mean level
    usable: Array
    cosine: Array

    @classmethod
    def of(cls, sides: Sides, mirror: RGB, support: Array) -> Self:
        best = np.argsort(-resized(support, _GRID), axis=None)[:_PATCHES]

        def cut(image: Array) -> Array:
            side = len(image) // _GRID
            squares = image.reshape(_GRID, side, _GRID, side, -1).swapaxes(1, 2)
            return np.asarray(squares[np.divmod(best, _GRID)].reshape(_PATCHES * side, side, -1))

        glass, far = cut(sides.glass), cut(mirror)
        clipped = _reduced((np.maximum(glass, far) >= WHITE).astype(np.float32))
        calm = _reduced(glass).mean(axis=(0, 1)).round().astype(np.uint8)
        cosine = np.cos(cut(sides.chart.angle)).reshape(_PATCHES, -1).mean(axis=1, keepdims=True)
        return cls(glass, far, calm, clipped == 0, cosine)

    def cost(self, values: Array) -> float:
        """Return the logarithm of the share of detail that those optics leave."""
        optics = Optics(*values.tolist())
        glass, far = (_reduced(optics.light(levels)) for levels in (self.glass, self.far))
        per_level = optics.per_level(self.calm)
        rest = glass - optics.gain(self.cosine) * far
        return (
            self._clutter(rest / per_level)
            - self._clutter(glass / per_level)
            + PRIOR
            * (
                values[1] ** 2
                + min(abs(values[0] - 2.4), abs(values[0] - 1)) ** 2
                + (values[3] - (values[0] - 1) / 1.4) ** 2
            )
        )

    def _clutter(self, levels: Array) -> float:
        total = 0.0
        for image, usable in (
            (levels, self.usable),
            (levels.swapaxes(0, 1), self.usable.swapaxes(0, 1)),
        ):
            steps = ((image[1:] - image[:-1]) * (usable[1:] & usable[:-1])) @ OPPONENTS.T
            total += np.log(steps * steps + EPS**2).mean(dtype=float)
        return total


def _reduced(patches: Array) -> Array:
    """Return rows × columns × patches × colours."""
    small = cv2.resize(patches, (_SIDE, _SIDE * _PATCHES), interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(small.reshape(_PATCHES, _SIDE, _SIDE, 3).transpose(1, 2, 0, 3))


def fit_optics(sides: Sides, parallax: Array, support: Array, start: Optics) -> Optics:
    """Return the curve and gain that best explain the patches with most `support`."""
    mirror = sides.chart.mirror(sides.far, resized(parallax, sides.chart.size))
    patches = _Patches.of(sides, blur(mirror, start.blur / sides.chart.step), support)
    first = min((np.array(astuple(guess)[:4]) for guess in (start, _OF_LEVELS)), key=patches.cost)
    steps = np.where(first + _FIRST_STEPS > _BOUNDS[:, 1], -_FIRST_STEPS, _FIRST_STEPS)
    options = {
        "initial_simplex": [first, *first + np.diag(steps)],
        "maxfev": 200,
        "xatol": 0.005,
        "fatol": 1e-5,
    }
    found = minimize(patches.cost, first, method="Nelder-Mead", bounds=_BOUNDS, options=options).x
    return replace(Optics(*found.tolist()), blur=start.blur)


def fit_blur(matcher: Matcher, parallax: Array, support: Array) -> float:
    """Return the σ, in radians, at which the reflection explains most where it has `support`."""
    sharp = matcher.chart.mirror(matcher.far, parallax) * matcher.gain
    chosen = resized(support, matcher.cells) > np.quantile(support, 0.8)
    costs = [matcher.clutter(matcher.glass - blur(sharp, sigma))[chosen].sum() for sigma in _SIGMAS]
    return _SIGMAS[np.argmin(costs)] * matcher.chart.step
