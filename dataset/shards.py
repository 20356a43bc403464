"""Parquet shards: which samples go together, and how they are written."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Self

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.files import digest, start_flush
from .render import Config, Scores
from .sample import Sample
from .schema import IMAGES, SCHEMA

SHARD_BYTES = 500_000_000
SHARD_SAMPLES = 32  # so that a day's additions redo little, however small the pictures are
GROUP_BYTES = 8_000_000  # Writers and readers both hold a whole row group.
_ENTRIES = b"unglass.entries"
_SCHEMA_TEXT = str(SCHEMA)


class Entry(msgspec.Struct, frozen=True, array_like=True):
    """What a shard's footer says of a sample, so that neither a card nor a push reads its rows."""

    id: str
    rendering: str  # a name for all that decides its pictures here
    version: str  # for those, and for what its owner wrote of it
    scores: Scores | None


Row = tuple[dict[str, Any], Entry]


@dataclass(frozen=True)
class Shard:
    config: Config
    split: str
    key: object  # with the config, all that decides its content
    members: Collection[Any]
    sample: Callable[[Any], Sample]  # gives a member's sample, on a worker

    @classmethod
    def of(cls, config: Config, split: str, samples: Sequence[Sample]) -> Self:
        key: list[object] = [(s.id, s.captured, s.metadata, s.report, s.version) for s in samples]
        key += [(s.id, s.mask.digest) for s in samples if s.mask]
        return cls(config, split, key, samples, lambda sample: sample)

    @cached_property
    def path(self) -> str:
        """Its place in the dataset, named by a hash of all that decides its content."""
        recipe = msgspec.json.encode([_SCHEMA_TEXT, self.config, self.key], order="deterministic")
        return f"{self.config.name}/{self.split}-{digest(recipe)[:20]}.parquet"


def runs(samples: Sequence[Sample]) -> Iterator[Sequence[Sample]]:
    """Cut samples, sorted by id, into bounded runs.

    A run that is too long is cut at the id with the least hash. Counting from the start instead
    would move every later cut when one early sample is left out.
    """
    size = sum(picture.size for sample in samples for picture in sample.pictures.values())
    if len(samples) > SHARD_SAMPLES or (size > SHARD_BYTES and len(samples) > 1):
        cut = min(range(1, len(samples)), key=lambda index: digest(samples[index].id.encode()))
        yield from runs(samples[:cut])
        yield from runs(samples[cut:])
    elif samples:
        yield samples


def write_shard(file: BinaryIO, rows: Iterable[Row]) -> None:
    # Pictures are compressed already, and their dictionaries and statistics would be mere copies.
    plain = [name for name in SCHEMA.names if name not in IMAGES]
    options = {"use_dictionary": False, "write_statistics": plain, "write_page_index": True}
    with pq.ParquetWriter(file.name, SCHEMA, compression="none", **options) as writer:
        group, entries, size = [], [], 0
        for row, entry in rows:
            group.append(row)
            entries.append(entry)
            size += sum(len(row[name]["bytes"]) for name in IMAGES if name in row)
            if size >= GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(group, SCHEMA))
                start_flush(file)
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_pylist(group, SCHEMA))
        writer.add_key_value_metadata({_ENTRIES: msgspec.json.encode(entries)})


def read_entries(path: Path) -> list[Entry]:
    """Return none unless the shard is there to its end. A copy may have been cut short."""
    try:
        return msgspec.json.decode(pq.read_metadata(path).metadata[_ENTRIES], type=list[Entry])
    except (OSError, pa.ArrowException, KeyError, TypeError, msgspec.MsgspecError):
        return []
