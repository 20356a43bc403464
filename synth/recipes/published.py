"""The four recipes of the literature. Their arithmetic is in 8-bit levels unless it says not."""

import math

import cv2
import numpy as np

from ...core.arrays import RGB, Array
from .base import ANYWHERE, Chance, Choice, Layers, Recipe, Span

_GAMMA = 2.2
_DECODED = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)
# By the square root of the light, whose 16-bit steps stay fine in the shadows.
_ENCODED = np.rint(255 * np.linspace(0, 1, 2**16) ** (2 / _GAMMA)).astype(np.uint8)
_WINDOW_PX, _WINDOW_SLACK_PX = 560, 10


def linear(t: RGB, r: RGB, *, alpha: float, sigma_px: float) -> Layers:
    """Yang et al. 2018."""
    blurred = _blur(r.astype(np.float32), sigma_px, round(4 * sigma_px))
    blended = cv2.scaleAdd(t.astype(np.float32), alpha / (1 - alpha), blurred)
    return Layers(_bytes(blended, 1 - alpha), _bytes(blurred, 1 - alpha), t)


def ceilnet(t: RGB, r: RGB, *, sigma_px: float, kernel_px: float, damping: float) -> Layers:
    """Fan et al. 2017."""
    blurred = _blur(r.astype(np.float32), sigma_px, int(kernel_px // 2))
    layer = _bytes(_damped(blurred, (~t).astype(np.float32), damping))
    return Layers(cv2.add(t, layer), layer, t)


def zhang(
    t: RGB,
    r: RGB,
    *,
    sigma_px: float,
    damping: float,
    transmission_gain: float,
    vignette_px: float,
    vignette_x: float,
    vignette_y: float,
    darkest: float,
) -> Layers | None:
    """Zhang et al. 2018, in light with a gamma of 2.2."""
    scene = cv2.LUT(t, _DECODED)
    blurred = _blur(cv2.LUT(r, _DECODED), sigma_px, math.ceil(2 * sigma_px))
    layer = _damped(blurred, 1 - scene, damping)
    height, width = t.shape[:2]
    rows = layer.reshape(height, -1)
    rows *= _bell(height, vignette_px, vignette_y)[:, None]
    rows *= _bell(width, vignette_px, vignette_x).repeat(3)
    blended, reflection = _encoded(cv2.scaleAdd(scene, transmission_gain, layer)), _encoded(layer)
    if blended.max() < 255 * darkest or sum(cv2.sumElems(reflection)) > sum(cv2.sumElems(t)):
        return None
    return Layers(blended, reflection, t)


def screen(
    t: RGB,
    r: RGB,
    *,
    transmission_gain: float,
    reflection_gain: float,
    sigma_px: float,
    kernel_px: float,
    screened: bool,
    damping: float,
) -> Layers:
    """Hu and Guo 2023."""
    scene = np.multiply(t, transmission_gain, dtype=np.float32)
    layer = _blur(np.multiply(r, reflection_gain, dtype=np.float32), sigma_px, int(kernel_px // 2))
    if screened:
        blended = cv2.scaleAdd(cv2.multiply(255 - scene, layer), 1 / 255, scene)
    else:
        layer = _damped(layer, 255 - scene, damping)
        blended = scene + layer
    return Layers(_bytes(blended), _bytes(layer), t)


def _blur(image: Array, sigma_px: float, radius_px: int) -> Array:
    return cv2.GaussianBlur(image, (2 * radius_px + 1,) * 2, sigma_px) if sigma_px else image


def _damped(layer: Array, room: Array, damping: float) -> Array:
    """Lower each channel by `damping` times its mean overflow, where it overflows the `room`."""
    overflow = cv2.subtract(layer, room, dst=room)
    totals = cv2.sumElems(cv2.threshold(overflow, 0, 0, cv2.THRESH_TOZERO, dst=overflow)[1])
    counts = cv2.sumElems(cv2.threshold(overflow, 0, 1, cv2.THRESH_BINARY, dst=overflow)[1])
    drop = np.float32(damping * np.divide(totals, np.maximum(counts, 1))[:3])
    rows = layer.reshape(len(layer), -1)
    rows -= np.tile(drop, layer.shape[1])
    return cv2.threshold(layer, 0, 0, cv2.THRESH_TOZERO, dst=layer)[1]


def _bell(length: int, sigma_px: float, place: float) -> Array:
    """Cut `length` px out of the vignette's window, which grows where that would not fit."""
    scale = max(1, length / (_WINDOW_PX - _WINDOW_SLACK_PX))
    start = place * ((_WINDOW_PX - _WINDOW_SLACK_PX) * scale - length)
    offsets = (np.arange(length) + start) / scale - (_WINDOW_PX - 1) / 2
    return np.exp(-0.5 * (offsets / sigma_px) ** 2, dtype=np.float32)


def _bytes(levels: Array, gain: float = 1) -> RGB:
    return cv2.convertScaleAbs(levels, alpha=gain)


def _encoded(light: Array) -> RGB:
    root = cv2.sqrt(light)
    return cv2.LUT(cv2.addWeighted(root, 2**16 - 1, root, 0, 0, dtype=cv2.CV_16U), _ENCODED)


_SIGMAS, _KERNELS, _GAINS, _DAMPINGS = (0, 100), (1, 601), (0, 1), (0, 10)
LINEAR = Recipe(
    "linear", {"alpha": Span((0.6, 0.8), (0, 0.999)), "sigma_px": Span((0, 2), _SIGMAS)}, linear
)
CEILNET = Recipe(
    "ceilnet",
    {
        "sigma_px": Span((2, 5), _SIGMAS),
        "kernel_px": Choice((11,), _KERNELS),
        "damping": Span((1.3,), _DAMPINGS),
    },
    ceilnet,
)
ZHANG = Recipe(
    "zhang",
    {
        "sigma_px": Span((1, 5), _SIGMAS),
        "damping": Span((1.08, 1.18), _DAMPINGS),
        "transmission_gain": Span((0.8, 1), _GAINS),
        "vignette_px": Span((132,), (1, 100_000)),
        "vignette_x": ANYWHERE,
        "vignette_y": ANYWHERE,
        "darkest": Span((0.15,), _GAINS),
    },
    zhang,
)
SCREEN = Recipe(
    "screen",
    {
        "transmission_gain": Span((0.8, 1), _GAINS),
        "reflection_gain": Span((0.4, 1), _GAINS),
        "sigma_px": Span((2, 5), _SIGMAS),
        "kernel_px": Choice((5, 7, 7, 9, 9, 9, 11, 11, 11, 11), _KERNELS),
        "screened": Chance((0.7,), _GAINS),
        "damping": Span((1.3,), _DAMPINGS),
    },
    screen,
)
