"""PSNR and SSIM of 8-bit pictures, as scikit-image defines them."""

import math

import cv2
import numpy as np

from .arrays import RGB, Array

_WINDOW = 7
_STRIP_VALUES = 100_000  # Strips of this size stay in the processor's cache.


def psnr(a: RGB, b: RGB) -> float:
    """Return decibels over all channels; infinite for equal pictures."""
    error = cv2.norm(a, b, cv2.NORM_L2SQR) / a.size
    return 10 * math.log10(255**2 / error) if error else math.inf


def ssim(a: RGB, b: RGB) -> float:
    """Return the mean over all channels and all whole 7×7 windows, with sample covariances."""
    if min(a.shape[:2]) < _WINDOW:
        raise ValueError(f"SSIM needs pictures of at least {_WINDOW}×{_WINDOW} px")
    rows = max(32, _STRIP_VALUES // a[0].size)
    total, count = 0.0, 0
    for top in range(0, len(a) - _WINDOW + 1, rows):
        strip = slice(top, top + rows + _WINDOW - 1)
        values = _ssim_map(a[strip], b[strip])[3:-3, 3:-3]
        total, count = total + sum(cv2.sumElems(values)), count + values.size
    return total / count


def _ssim_map(a: RGB, b: RGB) -> Array:
    # With s = a + b and d = a - b, both factors of SSIM take the form (x - y) / (x + y): for
    # the squared means of s and d, and for their variances.
    n, a, b = _WINDOW**2, a.astype(np.int16), b.astype(np.int16)
    (mean_s, variance_s), (mean_d, variance_d) = _window_sums(a + b), _window_sums(a - b)
    mean_s += 2 * (0.01 * 255 * n) ** 2
    variance_s += 2 * (0.03 * 255) ** 2 * (n - 1)
    ratio: Array = (mean_s - mean_d) * (variance_s - variance_d)
    ratio /= (mean_s + mean_d) * (variance_s + variance_d)
    return ratio


def _window_sums(plane: Array) -> tuple[Array, Array]:
    """Return each window's squared sum, and its sum of squared deviations."""
    total, squares = (
        cv2.boxFilter(values, cv2.CV_32F, (_WINDOW, _WINDOW), normalize=False)
        for values in (plane, np.square(plane, dtype=np.int32))
    )
    total = np.square(total, out=total)
    return total, cv2.scaleAdd(total, -1 / _WINDOW**2, squares, dst=squares)
