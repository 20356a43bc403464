"""One model's scores as they come in. Of the pictures, only the best and worst are kept."""

import io
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isqrt

from PIL import Image

from ...core.arrays import RGB, size_of
from ...core.image import Photo, fit, resize
from ...dataset.sample import Sample
from ..model import Model
from ..nothing import Nothing
from .protocols import METRICS
from .results import Example, Result, Row, Setting
from .scorer import Attempt, Scored

_EXAMPLE_PX = 640
_PAGE_PIXELS = 200_000_000  # shared by all of a page's pictures, so that a browser opens it


class Tally:
    """Of the model at `place`. It ranks by the gain in `metric`, and keeps `examples` at each end.

    `shelves` is how many tallies share the page.
    """

    def __init__(self, model: Model, place: int, metric: str, examples: int, shelves: int) -> None:
        self._model, self._place, self._metric, self._room = model, place, metric, examples
        self._size_px = min(_EXAMPLE_PX, isqrt(_PAGE_PIXELS // max(1, 6 * examples * shelves)))
        self._is_input = isinstance(model, Nothing)
        self._rows: list[Row] = []
        self._notes: dict[str, None] = {}
        self._examples: list[Example] = []

    def ends(self, samples: Mapping[int, Sequence[Attempt]]) -> list[int]:
        """Return those of these samples that `add` might keep pictures of."""
        ranked = sorted(samples, key=lambda index: -self._merit(samples[index]))
        return ranked[: self._room] + ranked[::-1][: self._room]

    def add(self, scored: Scored) -> None:
        attempt, index = scored.attempts[self._place], len(self._rows)
        self._rows.append(attempt.row)
        self._notes |= dict.fromkeys(attempt.notes)
        merit, kept = self._merit(scored.attempts), self._examples
        rank, is_full = bisect(kept, -merit, key=lambda e: -e.merit), len(kept) == 2 * self._room
        if scored.pictures and not (is_full and rank == self._room):
            blended, truth, *results = scored.pictures
            files = (small_jpeg(p, self._size_px) for p in (blended, results[self._place], truth))
            kept.insert(rank, Example(index, merit, *files))
            if is_full:
                del kept[self._room]

    def result(
        self, name: str, setting: Setting, samples: Sequence[Sample], seen: set[str]
    ) -> Result:
        rows = [
            replace(row, scene=sample.scene, seen=sample.id in seen)
            for row, sample in zip(self._rows, samples, strict=True)
        ]
        about = self._model.preset, self._model.reflection_kind, list(self._notes)
        return Result(setting, name, *about, rows, self._is_input, self._examples)

    def _merit(self, attempts: Sequence[Attempt]) -> float:
        scores = attempts[self._place].row.transmission
        gain = scores.model[self._metric] - (0 if self._is_input else scores.input[self._metric])
        return METRICS[self._metric].sign * gain


def small_jpeg(picture: RGB | bytes, size_px: int = _EXAMPLE_PX) -> bytes:
    image = Photo("", picture).pixels() if isinstance(picture, bytes) else picture
    small, buffer = resize(image, fit(size_of(image), size_px)), io.BytesIO()
    Image.fromarray(small).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
