"""Square crops of a pair, at the scales at which models are used."""

import cv2
import numpy as np

from ...core.arrays import RGB
from ..checkpoint import PICTURE_PX

MAX_ENLARGEMENT = 4


def random_crop(
    pictures: tuple[RGB, RGB],
    crop_px: int,
    rng: np.random.Generator,
    picture_px: tuple[int, int] = PICTURE_PX,
) -> list[RGB]:
    """Cut one window from both pictures. They are enlarged only if they are too small for it."""
    height, width = pictures[0].shape[:2]
    reductions = np.maximum(1, max(height, width) / np.array(picture_px[::-1]))
    sides = np.minimum(crop_px * reductions, min(height, width))
    side = round(np.exp(rng.uniform(*np.log(sides))))
    top, left = rng.integers([height - side, width - side], endpoint=True)
    step = rng.choice([1, -1])
    way = cv2.INTER_AREA if side > crop_px else cv2.INTER_CUBIC
    windows = (picture[top : top + side, left : left + side] for picture in pictures)
    crops = (cv2.resize(window, (crop_px, crop_px), interpolation=way) for window in windows)
    return [cv2.flip(crop, 1) if step < 0 else crop for crop in crops]
