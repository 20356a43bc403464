"""Statistics by tile, so that a measure can lean on the parts that a reflection leaves clear."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array, Gray


def tile_moments(planes: Sequence[Gray], columns: int, rows: int) -> Array:
    """Return N×K×K: for each tile, row by row, the mean product of every two of the K planes."""
    height, width = planes[0].shape[0] // rows, planes[0].shape[1] // columns
    tiles = np.empty((len(planes), rows, columns, height, width), np.float32)
    for tiled, plane in zip(tiles, planes, strict=True):
        whole = plane[: rows * height, : columns * width]
        tiled[:] = whole.reshape(rows, height, columns, width).swapaxes(1, 2)
    flat = tiles.reshape(len(planes), rows * columns, -1).swapaxes(0, 1)
    moments: Array = np.vecdot(flat[:, :, None], flat[:, None]) / np.float64(height * width)
    return moments


def trust(correlation: Array) -> Array:
    """Return how much a tile's word counts: shared detail over unshared, and nothing below 0.7."""
    shared = correlation.clip(0, 0.98) ** 2
    weight: Array = shared / (1 - shared) * (correlation > 0.7)
    return weight


def weighted_median(values: Array, weights: Array) -> float:
    """Return 0 where nothing has weight."""
    order = np.argsort(values, axis=None)
    running = np.cumsum(weights.ravel()[order])
    return (
        float(values.ravel()[order[running.searchsorted(running[-1] / 2)]]) if running[-1] else 0.0
    )
