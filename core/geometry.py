"""Flat geometry: 2×3 matrices, and the pixels that two frames share."""

import cv2
import numpy as np

from .arrays import Array, Matrix, Size, size_of


def apply(matrix: Matrix, points: Array) -> Array:
    """Map N×2 points (x, y)."""
    mapped: Array = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped


def compose(outer: Matrix, inner: Matrix) -> Matrix:
    """Return the matrix that applies `inner`, then `outer`."""
    product: Matrix = outer[:, :2] @ inner
    product[:, 2] += outer[:, 2]
    return product


def resizing(old: Size, new: Size) -> Matrix:
    """Return where each pixel goes when a picture is resized."""
    x, y = np.divide(new, old)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]])


def rescale(matrix: Matrix, old: Size, new: Size) -> Matrix:
    """Return the same motion for a pair of pictures that were both resized."""
    return compose(resizing(old, new), compose(matrix, resizing(new, old)))


def landmarks(size: Size) -> Array:
    """Return a frame's corners (top left, top right, bottom left, bottom right) and its centre."""
    points: Array = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0.5]]) * np.subtract(size, 1)
    return points


def mean_shift_px(matrix: Matrix, size: Size) -> float:
    """Return the mean displacement over the four corners and the centre."""
    points = landmarks(size)
    return float(np.linalg.norm(apply(matrix, points) - points, axis=1).mean())


def warp(image: Array, matrix: Matrix, interpolation: int = cv2.INTER_LINEAR) -> Array:
    """Move each pixel to where `matrix` maps it, in a frame of the same size."""
    size = size_of(image)
    return cv2.warpAffine(image, matrix, size, flags=interpolation, borderMode=cv2.BORDER_REPLICATE)


def shared_region(matrix: Matrix, size: Size) -> tuple[slice, slice]:
    """Return the rows and columns of a frame that a picture warped by `matrix` fills."""
    corners = apply(matrix, landmarks(size)[:4]).round(2)
    (left, top), (right, bottom) = (
        np.ceil([max(0, *corners[[0, 2], 0]), max(0, *corners[[0, 1], 1])]),
        np.floor([min(corners[[1, 3], 0]), min(corners[[2, 3], 1])]) + 1,
    )
    return slice(int(top), int(min(bottom, size[1]))), slice(int(left), int(min(right, size[0])))
