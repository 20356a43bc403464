"""The few filters that every stage uses."""

import cv2
import numpy as np

from ...core.arrays import Array

# Brightness and two colour differences. A photo's red, green and blue say nearly the same thing,
# while these are three witnesses.
OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]], np.float32)
OPPONENTS /= np.linalg.norm(OPPONENTS, axis=1, keepdims=True)


def blur(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0.3 else image


def detail(image: Array) -> Array:
    """Return the finest band, in which neighbouring pixels are nearly independent."""
    return cv2.subtract(image, cv2.blur(image, (3, 3)))


def roughness(image: Array) -> Array:
    """Return the variance of each pixel and its neighbours."""
    mean = cv2.blur(image, (3, 3))
    return np.asarray(np.maximum(cv2.blur(image * image, (3, 3)) - mean * mean, 0))


def grown(image: Array) -> Array:
    """Return the greatest of each pixel and its neighbours."""
    return cv2.dilate(image, np.ones((3, 3), np.uint8))


def resized(image: Array, size: int) -> Array:
    """Return a square picture at another size."""
    how = cv2.INTER_AREA if size < len(image) else cv2.INTER_LINEAR
    return cv2.resize(image, (size, size), interpolation=how)


def narrowed(sphere: Array, width: int) -> Array:
    """Return a sphere that is at most `width` pixels wide."""
    if sphere.shape[1] <= width:
        return sphere
    return cv2.resize(sphere, (width, width // 2), interpolation=cv2.INTER_AREA)


def spread(values: Array, weights: Array) -> Array:
    """Keep values whose weight is 1, and fill the others smoothly from ever further around."""
    if len(values) <= 2:
        return np.full_like(values, (values * weights).sum((0, 1)) / (weights.sum((0, 1)) + 1e-9))
    sums, shares = (cv2.pyrDown(image) for image in (values * weights, weights))
    coarse = spread(sums / (shares + 1e-9), np.minimum(2 * shares, 1))
    around = cv2.pyrUp(coarse, dstsize=values.shape[1::-1])
    return np.asarray(around + weights * (values - around))
