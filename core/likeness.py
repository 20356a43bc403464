"""Whether two shots show the same things in about the same places, whatever their brightness."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from .arrays import Array, Gray

THUMBNAIL_PX = 128
_PRINT_PX = 24
_BLOCK = 128
_SEARCH = 0.06  # of each side; a mirror stands a little askew of the glass


def thumbnail(image: Gray) -> Gray:
    """Return a square thumbnail, which can be turned without changing its shape."""
    while min(image.shape) >= 2 * THUMBNAIL_PX:
        image = cv2.pyrDown(image)
    small = cv2.resize(image, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    return small.astype(np.float32)


def sketch(small: Gray) -> Gray:
    """Return a thumbnail's edges, faint and strong ones alike, from -1 to 1."""
    edges: Gray = np.tanh((small - cv2.GaussianBlur(small, (0, 0), 2)) / 6)
    return edges


def likeness(a: Gray, b: Gray) -> float:
    """Correlate two sketches. Unrelated ones stay under 0.25, and I with its T is over 0.5."""
    return float(_correlations(a, b).max())


def detail(small: Gray) -> Gray:
    """Return a thumbnail's edges as they are, so that those of I are those of B plus T's."""
    return cv2.subtract(cv2.GaussianBlur(small, (0, 0), 0.8), cv2.GaussianBlur(small, (0, 0), 2.5))


def surplus(blended: Gray, transmission: Gray) -> Gray:
    """Return the `detail` of I that T's cannot explain, even if shifted a little and relit."""
    match = np.pad(_correlations(blended, transmission), 1, "reflect")
    y, x = np.add(np.unravel_index(match[1:-1, 1:-1].argmax(), np.subtract(match.shape, 2)), 1)
    around = (x, match[y, x - 1 : x + 2]), (y, match[y - 1 : y + 2, x])
    # The top of a parabola through the best match and its neighbours.
    top = [at + (c - a) / (2 * (2 * b - a - c) + 1e-6) for at, (a, b, c) in around]
    matrix = np.column_stack([np.eye(2), np.subtract(top, len(match) // 2)])
    scene = cv2.warpAffine(transmission, matrix, blended.shape, flags=cv2.INTER_CUBIC)
    shared, energy = (cv2.GaussianBlur(scene * other, (0, 0), 6) for other in (blended, scene))
    rest: Gray = blended - (shared / (energy + 1)).clip(0, 1.5) * scene
    return rest


def _correlations(a: Gray, b: Gray) -> Array:
    """Return how well `b` fits `a` at each small shift, with none in the middle."""
    margin = round(_SEARCH * THUMBNAIL_PX)
    inner = b[margin:-margin, margin:-margin]
    if min(a.std(), inner.std()) < 0.01:
        return np.zeros((1, 1))
    return cv2.matchTemplate(a, inner, cv2.TM_CCOEFF_NORMED)


def is_elsewhere(image: Gray, others: Iterable[Gray], blank: float, unrelated: float) -> bool:
    """Tell whether a picture has detail, and shares none with the others however it is turned."""
    edges, known = sketch(thumbnail(image)), [sketch(thumbnail(other)) for other in others]
    turned = (likeness(other, np.rot90(edges, turn)) for other in known for turn in range(4))
    return bool(edges.std() > blank) and all(match < unrelated for match in turned)


def fingerprint(image: Gray) -> Array:
    """Return a few hundred numbers that a resized or recompressed copy keeps."""
    return cv2.resize(image, (_PRINT_PX, _PRINT_PX), interpolation=cv2.INTER_AREA).ravel()


def near_copies(fingerprints: bytes | bytearray, limit: float) -> list[tuple[int, int, float]]:
    """Return (index, nearest earlier index, distance over its contrast) where under `limit`.

    The fingerprints lie end to end. They are halved again and again, as in a k-d tree, by the
    means of their ninths, which cannot differ by more than three times their distance.
    """
    rows = np.frombuffer(fingerprints, np.uint8).reshape(-1, _PRINT_PX**2)
    side = _PRINT_PX // 3
    means = rows.reshape(-1, 3, side, 3, side).mean((2, 4), np.float32).reshape(-1, 9)
    reach = 3 * limit * np.array([row.std() + 1 for row in rows], np.float32)[:, None]

    def search(these: Array, others: Array) -> Iterator[tuple[int, int, float]]:
        low, high = (means[these] - reach[these]).min(0), (means[these] + reach[these]).max(0)
        others = others[((means[others] >= low) & (means[others] <= high)).all(1)]
        if len(these) <= _BLOCK:
            yield from _nearest_earlier(rows, these, others)
        else:
            for half in np.array_split(these[means[these, (high - low).argmax()].argsort()], 2):
                yield from search(half, others)

    every = np.arange(len(rows))
    return sorted(found for found in search(every, every) if found[2] < limit) if len(rows) else []


def _nearest_earlier(rows: Array, these: Array, others: Array) -> Iterator[tuple[int, int, float]]:
    a, b = (np.subtract(rows[chosen], 128, dtype=np.float32) for chosen in (these, others))
    distances = np.where(others < these[:, None], np.vecdot(b, b) - 2 * a @ b.T, np.inf)
    for index, row, nearest in zip(these.tolist(), a, distances.argmin(axis=1), strict=True):
        if others[nearest] < index:
            gap = np.sqrt(np.mean((row - b[nearest]) ** 2)) / (row.std() + 1)
            yield index, int(others[nearest]), float(gap)
