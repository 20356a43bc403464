"""Samples from a dataset that unglass built."""

import sys
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from ..core.errors import UnglassError
from ..core.files import safe_name
from ..core.report import Report
from ..core.words import Role
from .card import Card
from .parquet import ParquetReader
from .sample import Metadata, Sample
from .schema import MASK

_READER = ParquetReader(groups=18)  # Samples come by id, so three splits are read at once.
_REPEATED = ("reflection_kind", "scene", "location", "source", "subset", "projection", "camera")


def read_built(folder: Path, card: Card) -> list[Sample]:
    """Read the columns of every shard that the card lists, and leave the pictures for later."""
    samples = [
        sample
        for splits in card.shards.values()
        for split, paths in splits.items()
        for path in paths
        for sample in read_shard(folder / path, split)
    ]
    return sorted(samples, key=lambda sample: sample.id)


def read_shard(
    path: Path, split: str | None = None, reader: ParquetReader = _READER
) -> list[Sample]:
    try:
        return [_sample(row, split) for row in reader.rows(path)]
    except (pa.ArrowException, OSError, KeyError, msgspec.MsgspecError) as error:
        raise UnglassError(f"{path} is missing or damaged ({error}). Build it again.") from None


def _sample(row: dict[str, Any], split: str | None) -> Sample:
    row["findings"] = msgspec.json.decode(row["findings"])
    row |= {name: sys.intern(text) for name in _REPEATED if isinstance(text := row.get(name), str)}
    metadata, report = msgspec.convert(row, Metadata), msgspec.convert(row, Report)
    pictures = {role: row[role] for role in Role if row[role]}
    return Sample(safe_name(row["id"]), pictures, metadata, report, split, mask=row.get(MASK))
