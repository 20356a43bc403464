"""Names for the array shapes that the code passes around.

Pixel types are left open, as OpenCV's own annotations leave them.
"""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
RGB = Array  # H×W×3; uint8 at rest, float32 in 0..1 for arithmetic
Gray = Array  # H×W
Matrix = Array  # 2×3, float64; a pixel's centre is its integer coordinate
Size = tuple[int, int]  # width, height


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]
