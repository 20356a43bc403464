"""The pictures that can be written beside a result."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ...core.arrays import RGB, Array, size_of
from ...core.image import fit, resize
from ...core.sphere import view
from ..model import Prediction

_COMPARE_PX = 1024


class Extra(NamedTuple):
    format: str
    draw: Callable[[RGB, Prediction], Array]


def _reflection(before: RGB, prediction: Prediction) -> RGB:
    """Return the model's own layer, or else the light that was taken away."""
    layer = prediction.reflection
    if layer is not None and layer.dtype == np.uint8:
        return layer
    return cv2.subtract(before, prediction.transmission)


def _confidence(before: RGB, prediction: Prediction) -> Array:
    """Of a model that gives none, mark what was changed."""
    if prediction.confidence is not None:
        return prediction.confidence
    changed: Array = (before != prediction.transmission).any(axis=2) * np.uint8(255)
    return changed


def _compare(before: RGB, prediction: Prediction) -> RGB:
    """Put before beside after. Of a panorama, the views of its glass come below."""
    pair = before, prediction.transmission
    rows = [[resize(image, fit(size_of(image), _COMPARE_PX)) for image in pair]]
    if pose := prediction.pose:
        side = rows[0][0].shape[1]
        rows.append([view(resize(i, fit(size_of(i), 4 * side)), *pose, size=side) for i in pair])
    return np.vstack([np.hstack(row) for row in rows])


EXTRAS = {
    "reflection": Extra("png", _reflection),
    "confidence": Extra("png", _confidence),
    "compare": Extra("jpg", _compare),
}
