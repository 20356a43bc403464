"""Whether two shots show the same things in about the same places, whatever their brightness."""

import cv2
import numpy as np

from .arrays import Gray

_SIZE_PX = 128
_SEARCH = 0.06  # of each side; a mirror stands a little askew of the glass


def thumbnail(image: Gray) -> Gray:
    """Return a square thumbnail, which can be turned without changing its shape."""
    while min(image.shape) >= 2 * _SIZE_PX:
        image = cv2.pyrDown(image)
    return cv2.resize(image, (_SIZE_PX, _SIZE_PX), interpolation=cv2.INTER_AREA).astype(np.float32)


def sketch(small: Gray) -> Gray:
    """Return a thumbnail's edges, faint and strong ones alike, from -1 to 1."""
    edges: Gray = np.tanh((small - cv2.GaussianBlur(small, (0, 0), 2)) / 6)
    return edges


def likeness(a: Gray, b: Gray) -> float:
    """Correlate two sketches. Unrelated ones stay under 0.25, and I with its T is over 0.5."""
    margin = round(_SEARCH * _SIZE_PX)
    inner = b[margin:-margin, margin:-margin]
    if min(a.std(), inner.std()) < 0.01:
        return 0.0
    return float(cv2.matchTemplate(a, inner, cv2.TM_CCOEFF_NORMED).max())
