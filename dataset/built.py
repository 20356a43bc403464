"""Samples from a dataset that unglass built."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import UnglassError
from ..core.files import safe_name
from ..core.report import Report
from ..core.words import Role
from .card import Card
from .sample import Metadata, Picture, Sample


def read_built(folder: Path, config: str) -> list[Sample]:
    """Read the columns of every shard that the card lists, and leave the pictures for later."""
    configs = Card.read(folder).shards()
    if config not in configs:
        raise UnglassError(f"{folder} has no config {config!r}. It has: {', '.join(configs)}.")
    samples: list[Sample] = []
    for split, paths in configs[config].items():
        for path in paths:
            try:
                samples += _read_shard(folder / path, split)
            except (pa.ArrowException, OSError, KeyError, msgspec.MsgspecError) as error:
                raise UnglassError(
                    f"{folder / path} is missing or damaged ({error}). Build it again."
                ) from None
    return sorted(samples, key=lambda sample: sample.id)


def _read_shard(path: Path, split: str) -> Iterator[Sample]:
    with pq.ParquetFile(path) as file:
        columns = [f"{n}.path" if n in list(Role) else n for n in file.schema_arrow.names]
        rows = file.read(columns, use_threads=False).to_pylist()
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    places = [(group, index) for group, size in enumerate(sizes) for index in range(size)]
    for row, place in zip(rows, places, strict=True):
        pictures = {
            role: Picture(name, f"{path}/{name}", partial(_read_image, path, role, *place))
            for role in Role
            if row[role] and (name := row[role]["path"])
        }
        row["findings"] = msgspec.json.decode(row["findings"])
        metadata, report = msgspec.convert(row, Metadata), msgspec.convert(row, Report)
        yield Sample(safe_name(row["id"]), pictures, metadata, report, split)


def _read_image(path: Path, role: Role, group: int, index: int) -> bytes:
    data: bytes = _read_group(path, role, group)[index]["bytes"].as_py()
    return data


@lru_cache(maxsize=18)  # Samples come by id, so three splits are read at once. Shards never change.
def _read_group(path: Path, role: Role, group: int) -> Any:
    try:
        with pq.ParquetFile(path) as file:
            return file.read_row_group(group, [role.value], use_threads=False)[0]
    except pa.ArrowException as error:
        raise OSError("its shard is damaged") from error
