"""Blur: of one shot against another, and of the reflection itself."""

import cv2
import numpy as np

from .arrays import Array, Gray, size_of
from .image import fit
from .tiles import tile_moments, trust, weighted_median

_MIN_TILES = 5
_ANGLES = np.arange(6) * np.pi / 6
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


def sharper_by(a: Gray, b: Gray) -> float:
    """Return log2 of how much more fine detail `a` has than `b`, for the coarse detail they share.

    Shake smears one way, so this is for the direction in which the two differ most. It is 0 for
    pictures that are equally sharp or share too little.
    """
    small_a, small_b = (cv2.pyrDown(cv2.pyrDown(image)) for image in (a, b))
    columns, rows = fit(size_of(small_a), 16)
    # Every third row is sample enough, and does not keep step with JPEG's blocks.
    fine = tile_moments([slope[::3] for slope in (*_slopes(a), *_slopes(b))], columns, rows)
    coarse = tile_moments([*_slopes(small_a), *_slopes(small_b)], columns, rows)

    def along(moments: Array, first: int, second: int) -> Array:
        block = moments[:, first : first + 2, second : second + 2]
        energies: Array = ((block @ _DIRECTIONS) * _DIRECTIONS).sum(axis=1).T
        return energies

    coarse_a, coarse_b = along(coarse, 0, 0) + 1, along(coarse, 2, 2) + 1
    excess = np.log2((along(fine, 0, 0) + 0.3) / (along(fine, 2, 2) + 0.3) * coarse_b / coarse_a)
    weights = trust(along(coarse, 0, 2) / np.sqrt(coarse_a * coarse_b))
    weights[np.count_nonzero(weights, axis=1) < _MIN_TILES] = 0
    return max(map(weighted_median, excess, weights), key=abs)


def smear_px(part: Gray, whole: Gray, rest: Gray) -> float:
    """Return the σ by which `part` is blurrier than it appears in `whole`, in the worst direction.

    A slight blur is undone by taking off σ²/2 times the curvature. So each tile of `whole` is
    fitted with `part`, its curvatures and `rest`, and the curvatures' weights give σ.
    """

    def detail(image: Gray) -> Gray:
        small = cv2.GaussianBlur(cv2.pyrDown(image.astype(np.float32)), (5, 5), 0.7)
        return cv2.subtract(small, cv2.blur(small, (7, 7)))

    own = detail(part)
    curvatures = [cv2.Sobel(own, -1, *order, scale=1 / 4) for order in ((2, 0), (0, 2), (1, 1))]
    moments = tile_moments([own, *curvatures, detail(rest), detail(whole)], *fit(size_of(own), 10))
    normal, target, energy = (
        moments[:, :5, :5] + 1e-4 * np.eye(5),
        moments[:, :5, 5],
        moments[:, 5, 5],
    )
    fitted = np.linalg.solve(normal, target[..., None])[..., 0]
    without = energy - target[:, 4] ** 2 / normal[:, 4, 4] + 0.02
    within = energy - np.vecdot(fitted, target) + 0.02
    weights = trust(np.sqrt((1 - within / without).clip(0))) * (fitted[:, 0] > 0.05)
    if np.count_nonzero(weights) < 3:
        return 0.0
    x, y = _DIRECTIONS
    variances = -2 * fitted[:, 1:4] / fitted[:, :1].clip(0.05) @ [x * x, y * y, x * y]
    return 2 * float(np.sqrt(max(0, *(weighted_median(v, weights) for v in variances.T))))


def edge_blur_px(layer: Gray, clutter: Gray) -> float | None:
    """Return the Gaussian σ of `layer`'s strongest edges away from those of `clutter`, if any.

    Blurring an edge of width σ by s lowers its slope by √(1 + s²/σ²), which gives σ.
    """
    near, far = 1.0, 4.0
    fine, coarse, busy = (
        cv2.magnitude(*_slopes(cv2.GaussianBlur(image, (2 * round(3 * s) + 1,) * 2, s)))
        for image, s in ((layer, near), (layer, far), (clutter, near))
    )
    crests = coarse >= 0.97 * cv2.dilate(coarse, np.ones((3, 3)))
    ridges = crests & (coarse > 0.3) & (busy < 2 * coarse)
    if np.count_nonzero(ridges) < 30:
        return None
    ratio = max(weighted_median(fine[ridges] / coarse[ridges], coarse[ridges] ** 2), 1.02) ** 2
    # Sobel's own stencil adds a variance of about 0.4.
    return float(np.sqrt(max(0, (far**2 - ratio * near**2) / (ratio - 1) - 0.4)))


def _slopes(image: Gray) -> tuple[Gray, Gray]:
    x, y = (cv2.Sobel(image, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    return x, y
