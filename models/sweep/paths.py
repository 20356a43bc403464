"""Let neighbouring cells agree on their labels: belief propagation along rows and columns."""

import numpy as np

from ...core.arrays import Array

_ROUNDS = 2
_HEARSAY = 0.3  # the share of what a cell heard along its row that it passes along its column


def cheapest(costs: Array, step: float, jump: float) -> Array:
    """Take rows × columns × labels, and return each cell's label, to a fraction.

    Between neighbours, going to the next label costs `step`, and going to any other `jump`.
    """
    along_rows = np.zeros_like(costs)
    for _ in range(_ROUNDS):
        along_columns = _heard(costs + _HEARSAY * along_rows, step, jump)
        turned = (costs + _HEARSAY * along_columns).swapaxes(0, 1)
        along_rows = _heard(turned, step, jump).swapaxes(0, 1)
    return _lowest(costs + along_rows + along_columns)


def _heard(costs: Array, step: float, jump: float) -> Array:
    """Return what each label costs the cells above and those below."""
    heard = np.zeros_like(costs)
    for order in (np.s_[:], np.s_[::-1]):
        way = np.zeros_like(costs[0])
        for line, into in zip(costs[order], heard[order], strict=True):
            into += way
            way = _cheapest_way(line + way, step, jump)
    return heard


def _cheapest_way(before: Array, step: float, jump: float) -> Array:
    before = before - before.min(axis=1, keepdims=True)
    way, stepped = np.minimum(before, jump), before + step
    np.minimum(way[:, 1:], stepped[:, :-1], out=way[:, 1:])
    np.minimum(way[:, :-1], stepped[:, 1:], out=way[:, :-1])
    return np.asarray(way)


def _lowest(costs: Array) -> Array:
    """Return the foot of the parabola through each cell's cheapest label and its neighbours."""
    best = costs.argmin(axis=2)[..., None]
    before, at, after = (
        np.take_along_axis(costs, (best + side).clip(0, costs.shape[2] - 1), 2)
        for side in (-1, 0, 1)
    )
    fraction = (before - after) / (2 * (before + after - 2 * at) + 1e-6)
    return np.asarray((best + fraction.clip(-0.49, 0.49))[..., 0], np.float32)
