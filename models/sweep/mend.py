"""Mend the reflection where it has no good reference, by what that leaves in the picture."""

import numpy as np

from ...core.arrays import Array

ROUNDS = 40


def error_in(rest: Array, calm: Array, free: Array, size: Array) -> Array:
    """Return the part of `rest` that is left-over reflection.

    All are variances: `calm` of the transmission's steps from pixel to pixel, `free` of the
    error's steps, and `size` of the error itself.
    """
    anchor = 1 / size
    links, target, diagonal = [], np.zeros_like(rest), anchor.copy()
    for here, there in _NEIGHBOURS:
        smooth = 2 / (calm[here] + calm[there])
        link = smooth + 1 / np.maximum(free[here], free[there])
        pull = smooth * (rest[there] - rest[here])
        target[there] += pull
        target[here] -= pull
        diagonal[here] += link
        diagonal[there] += link
        links.append(link)

    def apply(error: Array) -> Array:
        result = diagonal * error
        for (here, there), link in zip(_NEIGHBOURS, links, strict=True):
            result[here] -= link * error[there]
            result[there] -= link * error[here]
        return np.asarray(result)

    shape = (rest.size,) * 2
    system = LinearOperator(
        shape, lambda flat: apply(flat.reshape(rest.shape)).ravel(), dtype=np.float32
    )
    scaling = LinearOperator(shape, lambda flat: flat / diagonal.ravel(), dtype=np.float32)
    return cg(system, target.ravel(), M=scaling, maxiter=ROUNDS)[0].reshape(rest.shape)


_NEIGHBOURS = (np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])
from scipy.sparse.linalg import LinearOperator, cg
