"""One model's scores as they come in. Of the pictures, only the best and worst are kept."""

import io
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace

from PIL import Image

from ...core.arrays import RGB, size_of
from ...core.image import fit, resize
from ...dataset.sample import Sample
from ..model import Model
from ..nothing import Nothing
from .protocols import METRICS
from .results import Example, Result, Row, Setting
from .scorer import Attempt, Scored

_EXAMPLE_PX = 640


class Tally:
    """It ranks by the gain in `metric`, and keeps `examples` at each end."""

    def __init__(self, model: Model, metric: str, examples: int) -> None:
        self._model, self._metric, self._room = model, metric, examples
        self._is_input = isinstance(model, Nothing)
        self._rows: list[Row] = []
        self._notes: dict[str, None] = {}
        self._examples: list[Example] = []

    def add(self, scored: Scored, attempt: Attempt) -> None:
        scores, index = attempt.row.transmission, len(self._rows)
        self._rows.append(attempt.row)
        self._notes |= dict.fromkeys(attempt.notes)
        gain = scores.model[self._metric] - (0 if self._is_input else scores.input[self._metric])
        merit, kept = METRICS[self._metric].sign * gain, self._examples
        place, is_full = bisect(kept, -merit, key=lambda e: -e.merit), len(kept) == 2 * self._room
        if not (is_full and place == self._room):
            pictures = map(small_jpeg, (scored.blended, attempt.picture, scored.truth))
            kept.insert(place, Example(index, merit, *pictures))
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


def small_jpeg(image: RGB) -> bytes:
    small, buffer = resize(image, fit(size_of(image), _EXAMPLE_PX)), io.BytesIO()
    Image.fromarray(small).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
