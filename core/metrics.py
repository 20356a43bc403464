"""How far an 8-bit picture is from its truth. PSNR and SSIM are as scikit-image defines them."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from .arrays import RGB, Array

_WINDOW = 7
_GAUSSIAN = cv2.getGaussianKernel(11, 1.5)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_STRIP_VALUES = 100_000  # Strips of this size stay in the processor's cache.
_STRIDE = 10  # of LMSE's windows, which are twice as wide


def psnr(a: RGB, b: RGB) -> float:
    """Return decibels over all channels; infinite for equal pictures."""
    error = cv2.norm(a, b, cv2.NORM_L2SQR) / a.size
    return 10 * math.log10(255**2 / error) if error else math.inf


def ssim(a: RGB, b: RGB) -> float:
    """Return the mean over all channels and all whole 7×7 windows, with sample covariances."""
    return _mean_over_windows(_uniform_map, _WINDOW, a, b)


def gaussian_ssim(a: RGB, b: RGB) -> float:
    """Return the mean over all channels and all whole 11×11 windows, weighted with σ 1.5."""
    return _mean_over_windows(_gaussian_map, len(_GAUSSIAN), a, b)


def ncc(a: RGB, b: RGB) -> float:
    """Return Pearson's r over all values. A flat picture gets 1 against itself, and else 0."""
    if a.min() == a.max() or b.min() == b.max():
        return float(np.array_equal(a, b))
    sum_a, sum_b = sum(cv2.sumElems(a)), sum(cv2.sumElems(b))
    spread_a = cv2.norm(a, cv2.NORM_L2SQR) - sum_a**2 / a.size
    spread_b = cv2.norm(b, cv2.NORM_L2SQR) - sum_b**2 / a.size
    apart = cv2.norm(a, b, cv2.NORM_L2SQR) - (sum_a - sum_b) ** 2 / a.size
    return max(-1, min(1, (spread_a + spread_b - apart) / (2 * math.sqrt(spread_a * spread_b))))


def lmse(result: RGB, truth: RGB) -> float:
    """Return the share of the truth's energy that is missed when each window gets its best gain.

    Windows are 20×20 at a stride of 10, in each channel. A black truth has nothing to miss.
    """
    _require_window(2 * _STRIDE, truth)
    pairs = (result, result), (result, truth), (truth, truth)
    own, shared, energy = (_window_products(*pair) for pair in pairs)
    missed = energy - shared**2 / own.clip(min=1)
    return float(missed.sum() / max(1, energy.sum()))


def _window_products(a: RGB, b: RGB) -> Array:
    rows, columns = a.shape[0] // _STRIDE, a.shape[1] // _STRIDE
    whole = np.s_[: rows * _STRIDE, : columns * _STRIDE]
    product = np.multiply(a[whole], b[whole], dtype=np.uint16)
    bands = product.reshape(rows, _STRIDE, columns, _STRIDE, -1).sum(1, np.uint32)
    blocks = np.einsum("rcxk->rck", bands).astype(float)
    tall = blocks[1:] + blocks[:-1]
    windows: Array = tall[:, 1:] + tall[:, :-1]
    return windows


def _require_window(side: int, image: RGB) -> None:
    if min(image.shape[:2]) < side:
        raise ValueError(f"This metric needs pictures of at least {side}×{side} px")


def _mean_over_windows(
    measure: Callable[[Array, Array], Array], side: int, a: RGB, b: RGB
) -> float:
    _require_window(side, a)
    rows, inner = max(32, _STRIP_VALUES // a[0].size), slice(side // 2, -(side // 2))
    total, count = 0.0, 0
    for top in range(0, len(a) - side + 1, rows):
        x, y = (image[top : top + rows + side - 1].astype(np.int16) for image in (a, b))
        values = measure(x + y, x - y)[inner, inner]
        total, count = total + sum(cv2.sumElems(values)), count + values.size
    return total / count


def _uniform_map(s: Array, d: Array) -> Array:
    n = _WINDOW**2
    return _ssim_map(_window_sums(s), _window_sums(d), _C1 * n**2, _C2 * (n - 1))


def _gaussian_map(s: Array, d: Array) -> Array:
    return _ssim_map(_gaussian_moments(s), _gaussian_moments(d), _C1, _C2)


def _ssim_map(s: tuple[Array, Array], d: tuple[Array, Array], c1: float, c2: float) -> Array:
    # With s = a + b and d = a - b, both factors of SSIM take the form (x - y) / (x + y): for
    # the squared means of s and d, and for their variances.
    (mean_s, variance_s), (mean_d, variance_d) = s, d
    mean_s += 2 * c1
    variance_s += 2 * c2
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


def _gaussian_moments(plane: Array) -> tuple[Array, Array]:
    """Return each window's squared mean and its variance, which float32 would lose when bright."""
    values = plane.astype(float)
    mean, squares = (cv2.sepFilter2D(v, -1, _GAUSSIAN, _GAUSSIAN) for v in (values, values**2))
    mean = np.square(mean, out=mean)
    return mean, squares - mean
