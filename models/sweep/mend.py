"""Mend the reflection where it has no good reference, by what its error leaves in the picture.

Each step from pixel to pixel in what is left belongs either to the transmission or to the error.
It is shared out by how large each is expected to be there, and the error is put together again
from its steps. A lamp's outline is so found to be the lamp's, and its inside follows.
"""

import cv2
import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import cg

from ...core.arrays import Array
from .filters import roughness

_ITERATIONS = 60
_GREY = np.full((3, 3), 1 / 3, np.float32)


def error_in(rest: Array, calm: Array, free: Array, size: Array) -> Array:
    """Return the part of `rest` that is left-over reflection.

    The others are variances: `calm` of the transmission's steps, `free` of the error's steps, and
    `size` of the error itself.
    """
    error = _likeliest(rest, calm, free, size, np.zeros_like(rest))
    # An edge is one picture's or the other's, in all colours. So whichever got more gets more yet.
    calm = (calm + cv2.transform(roughness(rest - error), _GREY)) / 2
    free = free / 2 + cv2.transform(roughness(error), _GREY)
    return _likeliest(rest, calm, free, size, error)


def _likeliest(rest: Array, calm: Array, free: Array, size: Array, start: Array) -> Array:
    """Minimise Σ (∇rest − ∇error)² / calm + (∇error)² / free + error² / size."""
    offsets = 3, 3 * rest.shape[1]  # to the right and downwards, in the flattened picture
    rest, calm, free = rest.ravel(), calm.ravel(), free.ravel()
    diagonal, target, links = 1 / size.ravel(), np.zeros_like(rest), []
    for offset in offsets:
        here, there = np.s_[:-offset], np.s_[offset:]
        smooth = 2 / (calm[here] + calm[there])
        link = smooth + 1 / np.maximum(free[here], free[there])
        pull = smooth * (rest[there] - rest[here])
        target[there] += pull
        target[here] -= pull
        diagonal[here] += link
        diagonal[there] += link
        links.append(-link)
    system = diags_array([diagonal, *links, *links], offsets=[0, *offsets, *(-o for o in offsets)])
    found, _ = cg(system, target, start.ravel(), M=diags_array(1 / diagonal), maxiter=_ITERATIONS)
    return np.asarray(found, np.float32).reshape(start.shape)
