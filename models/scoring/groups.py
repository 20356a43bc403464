"""`--by`: the samples that share a value of one column."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import asdict

from ...core.errors import UnglassError
from ...dataset.sample import Sample
from .protocols import known_name

_MAX_NUMBERS = 10  # A column with more is cut into quartiles.
_NO_VALUE = "no value"


def column_named(word: str, samples: Sequence[Sample]) -> str:
    """Return the column that `word` names, if there is anything in it to break down by."""
    name, dot, key = word.strip().partition(".")
    column = known_name("column", name, _columns(samples[0])) + dot + key
    if not any(_values(sample, column) for sample in samples):
        filled = {n for s in samples for n, value in _columns(s).items() if _listed(value)}
        raise UnglassError(
            f"No sample has a value for {column}. Choose from: {', '.join(sorted(filled))}. "
            "A published set gets its measures from `dataset build`."
        )
    return column


def group_by(column: str, samples: Sequence[Sample]) -> dict[str, list[int]]:
    """Return the samples' indices by value, in order. One with two tags is in two groups."""
    held = [_values(sample, column) for sample in samples]
    numbers = [v for values in held for v in values if type(v) in (int, float)]
    edges = np.quantile(numbers, (0.25, 0.5, 0.75)) if len(set(numbers)) > _MAX_NUMBERS else None
    groups: dict[tuple[int, Any], dict[int, Any]] = defaultdict(dict)
    for index, values in enumerate(held):
        for value in values or [None]:
            if type(value) in (int, float):
                key = 0, value if edges is None else bisect_left(edges, value)
            else:
                key = (2, ()) if value is None else (1, _natural(str(value)))
            groups[key][index] = value
    return {_label(list(groups[key].values())): list(groups[key]) for key in sorted(groups)}


def _columns(sample: Sample) -> dict[str, Any]:
    measures = {k: v for k, v in asdict(sample.report).items() if k not in ("matrix", "turns")}
    return {
        "id": sample.id,
        "split": sample.split or "test",
        **asdict(sample.metadata),
        **measures,
        "scene": sample.scene,
        "findings": tuple(finding.code for finding in sample.report.findings),
    }


def _values(sample: Sample, column: str) -> list[Any]:
    """`synthesis.recipe` reaches into a column that holds JSON."""
    name, *keys = column.split(".")
    value = _columns(sample)[name]
    with suppress(ValueError, TypeError, KeyError):
        value = json.loads(value) if keys else value
        for key in keys:
            value = value[key]
        return _listed(value)
    return []


def _listed(value: Any) -> list[Any]:
    values = value if isinstance(value, tuple) else [value]
    return [v for v in values if v is not None and v == v]  # NaN is no value.


def _natural(text: str) -> tuple[Any, ...]:
    """Sort `scene-2` before `scene-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold()), text


def _label(values: Sequence[Any]) -> str:
    if type(values[0]) not in (int, float):
        return _NO_VALUE if values[0] is None else str(values[0])
    return " to ".join(dict.fromkeys(f"{end:.10g}" for end in (min(values), max(values))))
