"""Sub-pixel alignment of a transmission to a blended shot, unmoved by the reflection.

Within a small tile, the fine detail of I is that of T times a gain, plus the reflection's detail.
Each tile's gain and shift come from least squares. What is left over measures the reflection
there, and so how far to trust that tile. One shift, turn and zoom is then fitted robustly to all
tiles, from a thumbnail up to full size.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from .arrays import Array, Gray, Matrix, Size, size_of
from .geometry import apply, compose, landmarks, mean_shift_px, warp

_COARSEST_PX = 160
_SMALLEST_PX = 48
_TILES_ALONG = 16
_MIN_TILE_PX = 12
_MIN_AGREEING = 8
_MIN_CORRELATION = 0.6
_MAX_OFFSET_PX = 0.5
_MAX_DOUBT_PX = 0.3
_STARTS = 3


@dataclass(frozen=True)
class Alignment:
    matrix: Matrix  # transmission pixel -> blended pixel
    agreeing_tiles: int
    doubt_px: float  # the fit's standard error at the frame's corners


@dataclass(frozen=True)
class _Tiles:
    """For each tile: the shift that it asks for, as `precision @ shift = pull`."""

    centre: Array  # N×2
    precision: Array  # N×2×2; singular along an edge, which cannot tell a shift along itself
    pull: Array  # N×2
    correlation: Array  # N
    noise_floor: Array  # N; the precision that T's own noise would feign, in any direction


def measure_alignment(blended: Gray, transmission: Gray) -> Alignment | None:
    """Align two pictures of one size. Return None when too few tiles agree to trust a fit."""
    if min(blended.shape) < _SMALLEST_PX:
        return None
    levels = list(zip(_detail_pyramid(blended), _detail_pyramid(transmission), strict=True))
    for matrix in _coarse_shifts(*levels[0]):
        for level, pair in enumerate(levels):
            if level:  # pyrDown keeps the even pixels, so coordinates simply double.
                matrix = matrix * [1, 1, 2]
            fit = _refine(*pair, matrix, rounds=3 if level else 6)
            matrix = fit.matrix
            if not fit.agreeing_tiles:
                break
        if fit.agreeing_tiles >= _MIN_AGREEING and fit.doubt_px <= _MAX_DOUBT_PX:
            return fit
    return None


def _detail_pyramid(image: Gray) -> list[Gray]:
    """Return band-passed copies, the smallest first."""
    level: Gray = image.astype(np.float32)
    levels = []
    while True:
        smaller = cv2.pyrDown(level)
        smooth = cv2.GaussianBlur(level, (3, 3), 0)
        levels.append(cv2.subtract(smooth, cv2.pyrUp(smaller, dstsize=size_of(level))))
        if max(level.shape) <= _COARSEST_PX or min(smaller.shape) < _SMALLEST_PX:
            return levels[::-1]
        level = smaller


def _coarse_shifts(blended: Gray, transmission: Gray) -> list[Matrix]:
    """Return the likeliest whole-pixel shifts. A fence or a brick wall has several."""
    shape = [cv2.getOptimalDFTSize(side * 5 // 4) for side in blended.shape]
    spectra = []
    for detail in (blended, transmission):
        even = np.zeros(shape, np.float32)
        contrast = np.sqrt(cv2.blur(detail * detail, (9, 9)) + 0.25)
        even[: detail.shape[0], : detail.shape[1]] = detail / contrast
        spectra.append(cv2.dft(even))
    score = np.fft.fftshift(cv2.idft(cv2.mulSpectrums(spectra[0], spectra[1], 0, conjB=True)))
    shifts = []
    for _ in range(_STARTS):
        x, y = cv2.minMaxLoc(score)[3]
        shifts.append(np.array([[1.0, 0, x - shape[1] // 2], [0, 1, y - shape[0] // 2]]))
        score[max(0, y - 2) : y + 3, max(0, x - 2) : x + 3] = -np.inf
    return shifts


def _refine(blended: Gray, transmission: Gray, matrix: Matrix, rounds: int) -> Alignment:
    size = size_of(blended)
    for _ in range(rounds):
        step = _fit(_measure_tiles(blended, transmission, matrix), size)
        matrix = compose(step.matrix, matrix)
        if mean_shift_px(step.matrix, size) < 0.15:
            break
    return Alignment(matrix, step.agreeing_tiles, step.doubt_px)


def _measure_tiles(blended: Gray, transmission: Gray, matrix: Matrix) -> _Tiles:
    height, width = blended.shape
    side = max(_MIN_TILE_PX, max(height, width) // _TILES_ALONG)
    rows, columns = max(1, height // side), max(1, width // side)
    tile_h, tile_w = height // rows, width // columns
    moved = warp(transmission, matrix)
    slopes = (cv2.Sobel(moved, -1, *axis, ksize=1, scale=-0.5) for axis in ((1, 0), (0, 1)))
    planes = np.empty((rows, columns, 4, tile_h, tile_w), np.float32)
    for index, plane in enumerate((*slopes, moved, blended)):
        tiled = plane[: rows * tile_h, : columns * tile_w].reshape(rows, tile_h, columns, tile_w)
        planes[:, :, index] = tiled.swapaxes(1, 2)
    planes = planes.reshape(rows * columns, 4, -1)
    moments = (planes @ planes.swapaxes(1, 2)).astype(np.float64) / (tile_h * tile_w)

    # I ≈ gain · (T + slopes · shift) is linear in (gain · shift, gain).
    normal, target, energy = moments[:, :3, :3], moments[:, :3, 3], moments[:, 3, 3] + 0.02
    solution = np.linalg.solve(normal + 0.01 * np.eye(3), target[..., None])[..., 0]
    explained = (solution * target).sum(axis=1)
    gain = solution[:, 2].clip(0)
    noise = energy - 0.97 * explained  # No tile is trusted without bound.

    grid = np.mgrid[:columns, :rows].T.reshape(-1, 2)
    centre = (grid + 0.5) * (tile_w, tile_h) - 0.5
    source = apply(cv2.invertAffineTransform(matrix), centre)
    margin = 0.4 * np.array([tile_w, tile_h])
    gain *= ((source >= margin) & (source <= (width, height) - margin)).all(axis=1)
    weight = gain / noise * tile_h * tile_w / 16  # Band-passing ties about 16 pixels together.
    precision = normal[:, :2, :2] * (gain * weight)[:, None, None]
    pull = (normal[:, :2, :2] @ solution[:, :2, None])[..., 0] * weight[:, None]
    correlation = gain * np.sqrt(normal[:, 2, 2] / energy)
    noise_floor = 0.3 * (energy - explained) / noise * tile_h * tile_w / 16
    return _Tiles(centre, precision, pull, correlation, noise_floor)


def _fit(tiles: _Tiles, size: Size) -> Alignment:
    """Fit the small shift, turn and zoom that most tiles ask for."""
    motion = _motion(tiles.centre, size)
    normal = motion.swapaxes(1, 2) @ tiles.precision @ motion
    target = (tiles.pull[:, None] @ motion)[:, 0]
    strength = np.trace(tiles.precision, axis1=1, axis2=2) + 1e-9
    weight = tiles.correlation**2 / (1 + strength / np.quantile(strength, 0.75))
    prior = weight
    for tolerance_px in (1.0, 0.5, 0.25, 0.15):
        information = np.tensordot(weight, normal, 1) + 1e-3 * np.eye(4)
        parameters = np.linalg.solve(information, weight @ target)
        misfit = (tiles.precision @ (motion @ parameters)[..., None])[..., 0] - tiles.pull
        offset_px = np.linalg.norm(misfit, axis=1) / strength
        weight = prior / (1 + (offset_px / tolerance_px) ** 2)
    agreeing = (tiles.correlation > _MIN_CORRELATION) & (offset_px < _MAX_OFFSET_PX)
    corners = _motion(landmarks(size), size)
    values, axes = np.linalg.eigh(tiles.precision[agreeing])
    along = (axes.swapaxes(1, 2) @ motion[agreeing]).reshape(-1, 4)
    proven = (values - tiles.noise_floor[agreeing, None]).clip(0).reshape(-1, 1)
    spread = corners @ np.linalg.inv(along.T @ (proven * along) + 1e-3 * np.eye(4))
    origin, across, down = _motion(np.array([[0, 0], [1, 0], [0, 1]]), size) @ parameters
    step = np.eye(2, 3) + np.column_stack([across - origin, down - origin, origin])
    return Alignment(step, int(agreeing.sum()), float(np.sqrt((spread * corners).sum() / 5)))


def _motion(points: Array, size: Size) -> Array:
    """Return N×2×4: how each point moves with a shift in x, one in y, a zoom and a turn."""
    x, y = ((points - np.divide(size, 2)) / max(size)).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    return np.array([[one, zero, x, -y], [zero, one, y, x]]).transpose(2, 0, 1)
