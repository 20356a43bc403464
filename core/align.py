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
from .geometry import apply, compose, landmarks, mean_shift_px
from .tiles import tile_moments, trust

_COARSEST_PX = 160
_SMALLEST_PX = 48
_TILES_ALONG = 16
_MIN_TILE_PX = 12
_MIN_AGREEING = 8
_MIN_CORRELATION = 0.6
_MAX_OFFSET_PX = 0.5
_MAX_DOUBT_PX = 0.3
_STARTS = 8
_RIVAL_SUPPORT = 0.8
_RIDGE = np.diag([1e-3, 1e-3, 100, 100])  # What no tile can tell stays still.


@dataclass(frozen=True)
class Alignment:
    matrix: Matrix  # transmission pixel -> blended pixel
    is_precise: bool  # If not, only the coarse detail agrees, as when one shot is blurred.


@dataclass(frozen=True)
class _Fit:
    matrix: Matrix
    agreeing_tiles: int
    support: float  # their number, weighed by how well each matches
    doubt_px: float  # its standard error at the frame's corners

    @property
    def is_trusted(self) -> bool:
        return self.agreeing_tiles >= _MIN_AGREEING and self.doubt_px <= _MAX_DOUBT_PX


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
    starts = (_refine(*levels[0], shift, rounds=6) for shift in _coarse_shifts(*levels[0]))
    fit, *rivals = sorted(starts, key=lambda start: -start.support)
    size = size_of(levels[0][0])
    for rival in rivals:
        elsewhere = mean_shift_px(rival.matrix - fit.matrix + np.eye(2, 3), size) > 1.5
        if elsewhere and rival.is_trusted and rival.support > _RIVAL_SUPPORT * fit.support:
            return None
    found = None
    for level, pair in enumerate(levels):
        if level:  # pyrDown keeps the even pixels, so coordinates simply double.
            fit = _refine(*pair, fit.matrix * [1, 1, 2], rounds=3)
        if fit.is_trusted:
            halvings = len(levels) - 1 - level
            found = Alignment(fit.matrix * [1, 1, 2**halvings], is_precise=not halvings)
        elif not fit.agreeing_tiles:
            break
    return found


def _detail_pyramid(image: Gray) -> list[Gray]:
    """Return band-passed copies, the smallest first."""
    level: Gray = image.astype(np.float32)
    levels = []
    while True:
        smooth = cv2.GaussianBlur(level, (3, 3), 0)
        broad = cv2.GaussianBlur(smooth, (7, 7), 0)
        levels.append(cv2.subtract(smooth, broad, dst=broad))
        if max(level.shape) <= _COARSEST_PX or min(level.shape) < 2 * _SMALLEST_PX:
            return levels[::-1]
        level = cv2.pyrDown(level)


def _coarse_shifts(blended: Gray, transmission: Gray) -> list[Matrix]:
    """Return the likeliest whole-pixel shifts. A fence or a brick wall has several."""
    shape = [cv2.getOptimalDFTSize(side * 5 // 4) for side in blended.shape]
    spectra = []
    for detail in (blended, transmission):
        even = np.zeros(shape, np.float32)
        contrast = np.sqrt(cv2.blur(detail * detail, (9, 9)) + 0.25)
        even[: detail.shape[0], : detail.shape[1]] = detail / contrast
        spectra.append(cv2.dft(even, flags=cv2.DFT_COMPLEX_OUTPUT))
    cross: Array = cv2.mulSpectrums(spectra[0], spectra[1], 0, conjB=True)
    # Half whitened, so that what repeats does not drown what is there only once.
    cross /= np.sqrt(np.hypot(cross[..., :1], cross[..., 1:]) + 1e-3)
    score = np.fft.fftshift(cv2.idft(cross, flags=cv2.DFT_REAL_OUTPUT))
    shifts: list[Matrix] = []
    enough = score.max() - 0.4 * abs(score.max())
    while len(shifts) < _STARTS and (peak := cv2.minMaxLoc(score))[1] >= enough:
        x, y = peak[3]
        shifts.append(np.array([[1.0, 0, x - shape[1] // 2], [0, 1, y - shape[0] // 2]]))
        score[max(0, y - 2) : y + 3, max(0, x - 2) : x + 3] = -np.inf
    return shifts


def _refine(blended: Gray, transmission: Gray, matrix: Matrix, rounds: int) -> _Fit:
    size = size_of(blended)
    # The detail is smooth, so every other pixel tells as much, unless there are few.
    stride = 1 if max(size) <= _COARSEST_PX else 2
    rows, columns = slice(1, -1, stride), slice(1, -1, stride)
    planes = [
        (transmission[rows, :-2:stride] - transmission[rows, 2::stride]) / 2,
        (transmission[:-2:stride, columns] - transmission[2::stride, columns]) / 2,
        transmission[rows, columns],
    ]
    for _ in range(rounds):
        tiles = _measure_tiles(blended, planes, matrix, stride)
        step, offset_px = _fit(tiles)
        matrix = compose(matrix, step)
        if mean_shift_px(step, size) < 0.15:
            break
    agreeing = (tiles.correlation > _MIN_CORRELATION) & (offset_px < _MAX_OFFSET_PX)
    support = float(trust(tiles.correlation[agreeing]).sum())
    return _Fit(matrix, int(agreeing.sum()), support, _doubt_px(tiles, agreeing, size))


def _measure_tiles(blended: Gray, planes: list[Gray], matrix: Matrix, stride: int) -> _Tiles:
    """`planes` are T's two slopes and T itself, at every `stride`th pixel from (1, 1)."""
    size, (width, height) = size_of(blended), size_of(planes[0])
    side = max(_MIN_TILE_PX, max(size) // _TILES_ALONG) // stride
    columns, rows = max(1, width // side), max(1, height // side)
    tile = np.array([width // columns, height // rows])
    sampling = np.array([[stride, 0.0, 1], [0, stride, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpAffine(blended, compose(matrix, sampling), (width, height), flags=flags)
    moments = tile_moments([*planes, seen], columns, rows)

    # I ≈ gain · (T + slopes · shift) is linear in (gain · shift, gain).
    normal, target, energy = moments[:, :3, :3], moments[:, :3, 3], moments[:, 3, 3] + 0.02
    solution = np.linalg.solve(normal + 0.01 * np.eye(3), target[..., None])[..., 0]
    explained = (solution * target).sum(axis=1)
    gain = solution[:, 2].clip(0)
    noise = energy - 0.97 * explained  # No tile is trusted without bound.

    centre = apply(sampling, (np.indices((columns, rows)).T.reshape(-1, 2) + 0.5) * tile - 0.5)
    place, margin = apply(matrix, centre), 0.4 * stride * tile
    gain *= ((place >= margin) & (place <= size - margin)).all(axis=1)
    evidence = tile.prod() * stride**2 / 16 / noise  # Band-passing ties about 16 pixels together.
    return _Tiles(
        centre=centre,
        precision=normal[:, :2, :2] * (gain**2 * evidence)[:, None, None],
        pull=(normal[:, :2, :2] * solution[:, None, :2]).sum(axis=2) * (gain * evidence)[:, None],
        correlation=gain * np.sqrt(normal[:, 2, 2] / energy),
        noise_floor=0.3 * (energy - explained) * evidence,
    )


def _fit(tiles: _Tiles) -> tuple[Matrix, Array]:
    """Return the small shift, turn and zoom that most tiles ask for, and how far each dissents."""
    motion = _motion(tiles.centre)
    response = tiles.precision @ motion
    normal = (motion.swapaxes(1, 2) @ response).reshape(-1, 16)
    target = (tiles.pull[:, None] @ motion)[:, 0]
    strength = tiles.precision[:, 0, 0] + tiles.precision[:, 1, 1] + 1e-9
    # A few strong tiles, such as those on something that moved, must not outvote the rest.
    weight = prior = tiles.correlation**2 / (
        1 + strength / np.sort(strength)[len(strength) * 3 // 4]
    )
    for tolerance_px in (0.6, 0.25, 0.15):
        fitted = np.linalg.solve((weight @ normal).reshape(4, 4) + _RIDGE, weight @ target)
        misfit = (response.reshape(-1, 4) @ fitted).reshape(-1, 2) - tiles.pull
        offset_px = np.hypot(*misfit.T) / strength
        weight = prior / (1 + (offset_px / tolerance_px) ** 2)
    x, y, zoom, turn = fitted
    return np.array([[1 + zoom, -turn, x], [turn, 1 + zoom, y]]), offset_px


def _doubt_px(tiles: _Tiles, agreeing: Array, size: Size) -> float:
    """Return the standard error at the frame's corners, by what the agreeing tiles prove."""
    values, axes = np.linalg.eigh(tiles.precision[agreeing])
    along = (axes.swapaxes(1, 2) @ _motion(tiles.centre[agreeing])).reshape(-1, 4)
    proven = (values - tiles.noise_floor[agreeing, None]).clip(0).reshape(-1, 1)
    corners = _motion(landmarks(size))
    spread = corners @ np.linalg.inv(along.T @ (proven * along) + _RIDGE)
    return float(np.sqrt((spread * corners).sum() / len(corners)))


def _motion(points: Array) -> Array:
    """Return N×2×4: how each point moves with a shift in x, one in y, a zoom and a turn."""
    motion = np.empty((len(points), 2, 4))
    motion[:, :, :2], motion[:, :, 2], motion[:, :, 3] = (
        np.eye(2),
        points,
        points[:, ::-1] * (-1, 1),
    )
    return motion
