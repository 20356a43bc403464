"""Semi-global matching: each cell's costs, with those of the cells along four paths to it."""

import numpy as np

from ...core.arrays import Array


def aggregate(costs: Array, step: float, jump: float) -> Array:
    """Take rows × columns × labels. Going to the next label costs `step`, and to another `jump`."""
    total = np.zeros_like(costs)
    for own, sums in ((costs, total), (costs.swapaxes(0, 1), total.swapaxes(0, 1))):
        for order in (np.s_[:], np.s_[::-1]):
            before = np.zeros_like(own[0])
            for line, into in zip(own[order], sums[order], strict=True):
                before = line + _cheapest_way(before, step, jump)
                into += before
    return np.asarray(total - 3 * costs)


def _cheapest_way(before: Array, step: float, jump: float) -> Array:
    before = before - before.min(axis=1, keepdims=True)
    way, stepped = np.minimum(before, jump), before + step
    np.minimum(way[:, 1:], stepped[:, :-1], out=way[:, 1:])
    np.minimum(way[:, :-1], stepped[:, 1:], out=way[:, :-1])
    return np.asarray(way)


def lowest(costs: Array) -> Array:
    """Return each cell's cheapest label, to a fraction by the parabola through its neighbours."""
    best = costs.argmin(axis=2)[..., None]
    before, at, after = (
        np.take_along_axis(costs, (best + side).clip(0, costs.shape[2] - 1), 2)
        for side in (-1, 0, 1)
    )
    fraction = (before - after) / (2 * (before + after - 2 * at) + 1e-6)
    return np.asarray((best + fraction.clip(-0.49, 0.49))[..., 0], np.float32)
