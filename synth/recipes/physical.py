"""A pane of glass between two scenes, in linear light.

Lengths are percentages of the picture's long side, so that a recipe looks the same at any size.
"""

import math
from functools import lru_cache

import cv2
import numpy as np

from ...core.arrays import RGB, Array, size_of
from ...core.colour import from_linear, to_linear
from ...core.pane import fresnel, path_within
from .base import ANYWHERE, Layers, Recipe, Span

_GRID = 32  # What varies slowly over the pane is worked out on a grid of this many cells a side.
_PLACES = (np.arange(_GRID, dtype=np.float32) + 0.5) / _GRID * 2 - 1
_LIGHT = to_linear(np.arange(256, dtype=np.uint8)).ravel()
_IRON = np.array([1.1, 0.93, 1])  # The iron in window glass absorbs red most, and green least.
_SHADE = 0.04  # how much of its light the reflected scene keeps outside its coverage
_GRAIN_SHIFTS = 1 << 16


def physical(
    t: RGB,
    r: RGB,
    *,
    strength: float,
    blur_percent: float,
    ghost_percent: float,
    coverage: float,
    warmth_ev: float,
    green_ev: float,
    neutral: float,
    highlights_ev: float,
    angle_deg: float,
    direction_deg: float,
    fov_deg: float,
    glass_mm: float,
    absorption_per_m: float,
    metering: float,
    noise_levels: float,
    pattern: float,
) -> Layers:
    rng, size = np.random.default_rng(round(pattern * 1e5)), size_of(t)
    toward = math.cos(math.radians(direction_deg)), math.sin(math.radians(direction_deg))
    cosine = _incidence(angle_deg, toward, fov_deg)
    face = fresnel(cosine)[..., None]
    path_m = glass_mm / 1000 * path_within(cosine)
    through = (1 - face) ** 2 * np.exp(-absorption_per_m * path_m[..., None] * _IRON)
    # The ghost is the far face's reflection, which crosses the pane twice.
    ghost = float(np.mean(through**2 / (1 - face) ** 2))
    tint = np.exp2([warmth_ev / 2, green_ev, -warmth_ev / 2])

    # A photo clips its lamps and windows, which a reflection shows at their true brightness.
    behind = cv2.LUT(r, _LIGHT * np.exp2(highlights_ev * _LIGHT**4))
    # Photos are mostly of colourful things, and reflections of rooms and streets.
    tint /= (np.array(cv2.mean(behind)[:3]) + 1e-3) ** neutral
    behind = _defocus(behind, blur_percent / 100 * max(size))
    _add_ghost(behind, ghost, *(round(ghost_percent / 100 * max(size) * part) for part in toward))
    layer = _times(behind, face * tint * _lit(coverage, rng)[..., None])

    # The camera stops down for the light that the reflection adds, and stays so for T.
    exposed = _LIGHT * (1 - strength) ** metering
    scene = _times(cv2.LUT(t, exposed), through)
    layer *= strength / (1 - strength) * _total(scene) / max(_total(layer), 1e-9)
    scene += layer
    blended = from_linear(_noisy(scene, noise_levels, rng))
    return Layers(blended, from_linear(layer), cv2.LUT(t, from_linear(exposed)))


def _incidence(angle_deg: float, toward: tuple[float, float], fov_deg: float) -> Array:
    """Return the cosine between each cell's ray and the normal of a pane that is turned away."""
    x = _PLACES * math.tan(math.radians(fov_deg / 2))
    y, angle = x[:, None], math.radians(angle_deg)
    along = math.cos(angle) + math.sin(angle) * (x * toward[0] + y * toward[1])
    cosine: Array = (along / np.sqrt(1 + x**2 + y**2)).clip(0.05, 1)
    return cosine


def _lit(coverage: float, rng: np.random.Generator) -> Array:
    """Return soft patches of light that fill this share of the grid."""
    field = cv2.resize(rng.random((3, 3), np.float32), (_GRID, _GRID), None, 0, 0, cv2.INTER_CUBIC)
    ranks = field.ravel().argsort().argsort().reshape(field.shape).astype(np.float32) / field.size
    ramp = ((1.3 * coverage - ranks) / 0.3).clip(0, 1)
    lit: Array = _SHADE + (1 - _SHADE) * ramp**2 * (3 - 2 * ramp)
    return lit


def _defocus(light: RGB, sigma_px: float) -> RGB:
    if sigma_px > 4:  # At half the size it is an eighth of the work. Halving itself blurs by 1 px.
        half = cv2.resize(light, None, None, 0.5, 0.5, cv2.INTER_AREA)
        return cv2.resize(_defocus(half, math.sqrt(sigma_px**2 - 1) / 2), size_of(light), light)
    return cv2.GaussianBlur(light, (2 * round(3 * sigma_px) + 1,) * 2, sigma_px, light)


def _add_ghost(light: RGB, gain: float, dx: int, dy: int) -> None:
    if not (dx or dy):  # It would only brighten the layer, whose strength is set later.
        return
    height, width = light.shape[:2]
    padded = cv2.copyMakeBorder(light, *(abs(dy),) * 2, *(abs(dx),) * 2, cv2.BORDER_REFLECT)
    shifted = padded[abs(dy) - dy :, abs(dx) - dx :][:height, :width]
    cv2.scaleAdd(shifted, gain, light, light)


def _times(light: RGB, grid: Array) -> RGB:
    return cv2.multiply(light, cv2.resize(grid.astype(np.float32), size_of(light)), light)


def _total(light: RGB) -> float:
    return sum(cv2.sumElems(light))


def _noisy(light: RGB, levels: float, rng: np.random.Generator) -> RGB:
    """Add shot noise, whose σ is about `levels` in 8 bits at any brightness."""
    grain = _grain(light.size)[rng.integers(_GRAIN_SHIFTS) :][: light.size].reshape(light.shape)
    root = cv2.sqrt(light)
    return cv2.scaleAdd(cv2.multiply(root, grain, root), 2 * levels / 255, light, light)


@lru_cache(2)
def _grain(length: int) -> Array:
    """Drawing fresh noise for each picture would take longer than all the rest."""
    return np.random.default_rng(0).standard_normal(length + _GRAIN_SHIFTS, np.float32)


PHYSICAL = Recipe(
    "physical",
    {
        "strength": Span((0.03, 0.12, 0.22, 0.35, 0.6), (0, 0.95)),
        "blur_percent": Span((0, 0.05, 0.2, 0.6, 2), (0, 10)),
        "ghost_percent": Span((0, 0, 0.3, 2), (0, 10)),
        "coverage": Span((0.2, 0.7, 1, 1), (0, 1)),
        "warmth_ev": Span((-1.3, -0.4, 0, 0.6), (-4, 4)),
        "green_ev": Span((-0.1, 0.1), (-4, 4)),
        "neutral": Span((0.3, 0.7), (0, 1)),
        "highlights_ev": Span((0, 2.5), (0, 8)),
        "angle_deg": Span((0, 25, 55), (0, 80)),
        "direction_deg": Span((0, 360), (-360, 360)),
        "fov_deg": Span((30, 70), (1, 120)),
        "glass_mm": Span((3, 10), (0, 50)),
        "absorption_per_m": Span((4, 32), (0, 100)),
        "metering": Span((0.3, 1), (0, 1)),
        "noise_levels": Span((0, 1.2), (0, 30)),
        "pattern": ANYWHERE,
    },
    physical,
)
