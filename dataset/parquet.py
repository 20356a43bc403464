"""The rows of Parquet files, with their pictures left on the disk until they are asked for."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import UnglassError, require_format
from .sample import Picture
from .schema import FORMAT_VERSION
from .tree import MAX_GROWTH, is_overgrown

_BATCH_ROWS = 1000
_VALUE_BYTES = 50  # what even a null takes once it is read, though a file stores it in next to none


class ParquetReader:
    """It keeps the last `groups` columns of row groups that it read. The files must not change."""

    def __init__(self, groups: int) -> None:
        self._group = lru_cache(groups)(_read_group)

    def rows(self, path: Path) -> Iterator[dict[str, Any]]:
        """Yield the rows, with a `Picture` in each filled cell of a `datasets.Image` column."""
        with pq.ParquetFile(path) as file:
            refuse_overgrown(file.metadata, path.stat().st_size, path)
            if ours := (file.schema_arrow.metadata or {}).get(b"unglass"):
                require_format(json.loads(ours)["format_version"], FORMAT_VERSION, path)
            images = [column.name for column in file.schema_arrow if _is_image(column.type)]
            plain = [c.name for c in file.schema_arrow if "binary" not in str(c.type)]
            names = [f"{name}.path" for name in images]
            batches = file.iter_batches(_BATCH_ROWS, columns=plain + names, use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            places = ((group, index) for group, size in enumerate(sizes) for index in range(size))
            for number, (row, place) in enumerate(zip(rows, places, strict=True)):
                for column in filter(row.get, images):
                    name = row[column]["path"] or f"{number}-{column}"
                    cell = _Cell(self._group, path, column, *place)
                    row[column] = Picture(name, f"{path}/{name}", cell)
                yield row


class _Cell(msgspec.Struct, gc=False):
    """Reads one picture. It takes a fifth of the room of a `partial`."""

    read_group: Callable[[Path, str, int], Any]
    path: Path
    column: str
    group: int
    index: int

    def __call__(self) -> bytes:
        return (
            self.read_group(self.path, self.column, self.group)[self.index]["bytes"].as_py() or b""
        )


def refuse_overgrown(metadata: pq.FileMetaData, size: int, name: object) -> None:
    """Refuse a file of `size` bytes by what its footer says that it unpacks to."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(n) for group in groups for n in range(group.num_columns))
    if is_overgrown(
        size, sum(c.total_uncompressed_size + _VALUE_BYTES * c.num_values for c in chunks)
    ):
        raise UnglassError(
            f"{name} unpacks to over {MAX_GROWTH} times its size, as no photos do. "
            "If you trust it, save it again without compression, in smaller files."
        )


def _is_image(kind: Any) -> bool:
    return pa.types.is_struct(kind) and {part.name for part in kind} == {"bytes", "path"}


def _read_group(path: Path, column: str, group: int) -> Any:
    try:
        with pq.ParquetFile(path) as file:
            return file.read_row_group(group, [column], use_threads=False)[0]
    except pa.ArrowException as error:
        raise OSError("its shard is damaged") from error
