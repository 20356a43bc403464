"""I = gain · T + reflection, in linear light: the gain, the reflection, and where neither fits.

The gain comes from the contrast of the detail that I and T share, which added light leaves alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from .arrays import RGB, Array, Gray
from .colour import from_linear, to_gray, to_linear
from .tiles import trust, weighted_median

_TILE_PX = 10
_BLACK = 0.004  # Below this much light there is mostly noise.
_CLIPPED = 0.9


@dataclass(frozen=True)
class Light:
    gain_ev: float  # of the scene in I over T; the glass alone makes it about -0.15
    tint_ev: float | None  # the widest gap between two channels' gains
    lift_ev: float  # how much brighter I is than the gain explains; below 0, T has the reflection
    strength: float  # the reflection's share of I's light
    layer: Gray  # the reflection as it shows in I, in 8-bit levels
    changed: Callable[[], Gray]  # 1 where T shows something that I does not, at half the size


@dataclass(frozen=True)
class _Bands:
    """A picture in linear light at half size, parted into smooth light and detail."""

    smooth: RGB
    detail: RGB
    peak: RGB  # the most light close by

    @classmethod
    def of(cls, image: RGB) -> "_Bands":
        light = cv2.pyrDown(to_linear(image))
        smooth = cv2.GaussianBlur(light, (7, 7), 1.3)
        return cls(smooth, light - smooth, cv2.dilate(light, np.ones((3, 3))))


def measure_light(blended: RGB, transmission: RGB) -> Light | None:
    """Compare aligned pictures about 540 px long. Return None if they share no unclipped detail."""
    i, t = _Bands.of(blended), _Bands.of(transmission)
    grid = max(1, i.smooth.shape[1] // _TILE_PX), max(1, i.smooth.shape[0] // _TILE_PX)

    def by_tile(plane: Array) -> Array:
        whole = plane[: grid[1] * _TILE_PX, : grid[0] * _TILE_PX]
        return cv2.resize(whole, grid, interpolation=cv2.INTER_AREA).reshape(-1, 3)

    mean_i, mean_t = by_tile(i.smooth) + _BLACK, by_tile(t.smooth) + _BLACK
    energy_i, energy_t = by_tile(i.detail**2) + 1e-12, by_tile(t.detail**2) + 1e-12
    unclipped = by_tile((cv2.max(i.peak, t.peak) > _CLIPPED).astype(np.float32)) < 0.05
    spread = np.sqrt((energy_i + 4e-6 * mean_i) * (energy_t + 4e-6 * mean_t))
    gains, ratios = np.log2(energy_i / energy_t) / 2, np.log2(mean_i / mean_t)
    weights = trust(by_tile(i.detail * t.detail) / spread) * unclipped
    # A camera's tone curve bends the contrast under a reflection, so favour tiles with none.
    weights /= 1 + ((ratios - gains) / 0.25) ** 2
    if np.count_nonzero(weights) < 10:
        return None
    gain_ev = weighted_median(gains, weights)
    # Cameras mix the channels, so a reflection that outshines one of them bends all three.
    clear = weights.min(axis=1) * (ratios - gain_ev < 1).all(axis=1)
    tints = [weighted_median(gains[:, channel] - gains[:, 1], clear) for channel in range(3)]
    gain = np.diag(2 ** (gain_ev + np.subtract(tints, np.mean(tints))))
    scene = cv2.transform(t.smooth, gain)
    dimmed = from_linear(to_linear(np.arange(256, dtype=np.uint8)) * 2**gain_ev)
    return Light(
        gain_ev=gain_ev,
        tint_ev=float(np.ptp(tints)) if np.count_nonzero(clear) >= 5 else None,
        lift_ev=float(np.log2(mean_i / (by_tile(scene) + _BLACK))[unclipped].mean()),
        strength=max(0, 1 - sum(cv2.mean(cv2.min(scene, i.smooth))) / sum(cv2.mean(i.smooth))),
        layer=cv2.subtract(
            to_gray(blended), cv2.LUT(to_gray(transmission), dimmed), dtype=cv2.CV_32F
        ),
        changed=lambda: _changed(
            i, _Bands(scene, cv2.transform(t.detail, gain), cv2.transform(t.peak, gain))
        ),
    )


def _changed(i: _Bands, t: _Bands) -> Gray:
    """Mark where I lacks T's detail, or is far darker than T. No reflection can do either."""
    # The tone curve flattens detail that a reflection lifts towards white.
    flattening = np.minimum(1, (1 - 0.85 * i.peak) / (1 - 0.85 * np.minimum(1, t.peak))) ** 2
    to_levels = (i.peak < _CLIPPED) / np.sqrt(np.maximum(i.smooth, t.smooth) + _BLACK) * 125
    seen, expected = i.detail * to_levels, t.detail * to_levels * flattening
    # Under 40% of the detail that is due, where that is more than noise.
    unmet = cv2.transform(expected * (expected - seen / 0.4), np.full((1, 3), 1 / 3))
    lacking: Gray = cv2.blur(unmet, (5, 5)) > 2**2
    shortfall = np.minimum(t.smooth, 0.8) * 0.6 - i.smooth > 0.01
    darker = (shortfall[..., 0] | shortfall[..., 1] | shortfall[..., 2]).astype(np.uint8)
    changed: Gray = lacking | cv2.morphologyEx(darker, cv2.MORPH_OPEN, np.ones((3, 3)))
    return changed
