"""Fit the optics to a picture: the right ones leave the least detail behind."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from scipy.optimize import minimize

from ...core.arrays import RGB, Array
from .chart import Sides, chart_of
from .doubt import torn
from .filters import OPPONENTS, blur, resized
from .matching import Matcher
from .optics import NOISE, OF_LEVELS, WHITE, Optics

_GRID, _PATCHES = 50, 400  # The chart is cut into so many patches each way, and so many are used.
_SIDE = 4  # A patch is reduced to this, where blur and a slightly wrong parallax no longer count.
_FITTED = {  # fields of `Optics`: the least, the most, and a change of about equal effect
    "gamma": (1, 3, 1),
    "shoulder": (0, 0.95, 1),
    "head_on": (0.01, 0.9, 0.1),
    "fresnel": (0, 1.3, 1.5),
    "red": (0.4, 2, 0.5),
    "blue": (0.4, 2, 0.5),
}
_PRIOR = 0.01  # the pull towards usual optics, which decides only what the picture leaves open
_SIGMAS = 0.55, 0.7, 0.9, 1.2, 1.6, 2.2, 3, 4  # pixels. With noise, a sharp one fits the first.


def fit_optics(sides: Sides, parallax: Array, support: Array, start: Optics) -> Optics:
    """Return the blur, curve and gain that best explain the cells with most `support`."""
    sharp = Matcher(sides, replace(start, blur=0), len(parallax))
    start = replace(start, blur=_fit_blur(sharp, parallax, support))
    patches = _Patches.of(sides, parallax, support, start)
    guesses = start, replace(OF_LEVELS, blur=start.blur)
    return _improved(min(guesses, key=patches.cost), patches.cost)


def _improved(start: Optics, cost: Callable[[Optics], float]) -> Optics:
    low, high, units = np.array([*_FITTED.values()]).T

    def changed(values: Array) -> Optics:
        return replace(start, **dict(zip(_FITTED, (values * units).tolist(), strict=True)))

    def cost_at(values: Array) -> float:
        return cost(changed(values))

    found = minimize(
        cost_at,
        np.array([getattr(start, name) for name in _FITTED] / units, np.float64),
        method="L-BFGS-B",
        bounds=list(zip(low / units, high / units, strict=True)),
        options={"eps": 1e-3, "maxfun": 150, "ftol": 1e-5},
    )
    return changed(found.x)


def _fit_blur(matcher: Matcher, parallax: Array, support: Array) -> float:
    """Return the σ, in radians, at which the reflection explains most where it has `support`."""
    sharp, chosen = matcher.reflection(parallax), support >= np.quantile(support, 0.85)

    def left(sigma: float) -> float:
        # A gain that was fitted with too little blur is too low.
        rests = (cv2.scaleAdd(blur(sharp, sigma), -more, matcher.glass) for more in (1, 1.3))
        return float(min(matcher.clutter(rest)[chosen].sum() for rest in rests))

    return math.sqrt(min(_SIGMAS, key=left) ** 2 - _SIGMAS[0] ** 2) * matcher.chart.step


@dataclass(frozen=True)
class _Patches:
    """Squares of the chart, one below the other."""

    glass: RGB
    far: RGB
    means: RGB  # of `glass`, one for each patch
    cosines: Array
    usable: Array  # once reduced: neither clipped nor torn

    @classmethod
    def of(cls, sides: Sides, parallax: Array, support: Array, optics: Optics) -> Self:
        chart, best = sides.chart, np.argsort(-resized(support, _GRID), axis=None)[:_PATCHES]

        def cut(image: Array) -> Array:
            side = chart.size // _GRID
            squares = image.reshape(_GRID, side, _GRID, side, -1).swapaxes(1, 2)
            return np.asarray(squares[np.divmod(best, _GRID)].reshape(_PATCHES * side, side, -1))

        mirror = chart.mirror(sides.far, resized(parallax, chart.size))
        blurred = cut(blur(optics.light(mirror), optics.blur / chart.step))
        glass, far = cut(sides.glass), optics.levels(blurred)
        tears = cut(resized(torn(parallax).astype(np.float32), chart.size))
        spoilt = _reduced((np.maximum(glass, cut(mirror)) >= WHITE) + tears)
        means = _reduced(glass).mean(axis=(0, 1)).round().astype(np.uint8)
        return cls(
            glass, far, means, np.cos(chart_of(_GRID).angle.reshape(-1, 1)[best]), spoilt == 0
        )

    def cost(self, optics: Optics) -> float:
        """Return the logarithm of the share of detail that those optics leave."""
        per_level = optics.per_level(self.means)
        glass, far = (_reduced(optics.light(side)) / per_level for side in (self.glass, self.far))
        left = self._clutter(glass - optics.gain(self.cosines)[:, 0] * far) - self._clutter(glass)
        return left + _PRIOR * _oddness(optics)

    def _clutter(self, levels: Array) -> float:
        total = 0.0
        for axis in (0, 1):
            image, usable = levels.swapaxes(0, axis), self.usable.swapaxes(0, axis)
            steps = ((image[1:] - image[:-1]) * (usable[1:] & usable[:-1])) @ OPPONENTS.T
            total += np.log(steps * steps + NOISE**2).mean(dtype=float)
        return total


def _reduced(patches: Array) -> Array:
    """Return rows × columns × patches × colours."""
    small = cv2.resize(patches, (_SIDE, _SIDE * _PATCHES), interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(small.reshape(_PATCHES, _SIDE, _SIDE, 3).transpose(1, 2, 0, 3))


def _oddness(optics: Optics) -> float:
    """Return the squared distance to the nearer of plain glass in sRGB and a blend of levels."""
    nearest = min(
        (optics.gamma - usual.gamma) ** 2 + (optics.fresnel - usual.fresnel) ** 2
        for usual in (Optics(), OF_LEVELS)
    )
    return nearest + optics.shoulder**2 + (optics.red - 1) ** 2 + (optics.blue - 1) ** 2
