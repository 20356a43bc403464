"""The rows of Parquet files, with their pictures left on the disk until they are asked for."""

import json
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import require_format
from .sample import Picture
from .schema import FORMAT_VERSION


class ParquetReader:
    """It keeps the last `groups` columns of row groups that it read. The files must not change."""

    def __init__(self, groups: int) -> None:
        self._group = lru_cache(groups)(_read_group)

    def rows(self, path: Path) -> Iterator[dict[str, Any]]:
        """Yield the rows, with a `Picture` in each filled cell of a `datasets.Image` column."""
        with pq.ParquetFile(path) as file:
            if ours := (file.schema_arrow.metadata or {}).get(b"unglass"):
                require_format(json.loads(ours)["format_version"], FORMAT_VERSION, path)
            images = [column.name for column in file.schema_arrow if _is_image(column.type)]
            plain = [c.name for c in file.schema_arrow if "binary" not in str(c.type)]
            names = [f"{name}.path" for name in images]
            rows = file.read(plain + names, use_threads=False).to_pylist()
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
        places = [(group, index) for group, size in enumerate(sizes) for index in range(size)]
        for number, (row, place) in enumerate(zip(rows, places, strict=True)):
            for column in filter(row.get, images):
                name = row[column]["path"] or f"{number}-{column}"
                read = partial(self._image, path, column, *place)
                row[column] = Picture(name, f"{path}/{name}", read)
            yield row

    def _image(self, path: Path, column: str, group: int, index: int) -> bytes:
        return self._group(path, column, group)[index]["bytes"].as_py() or b""


def _is_image(kind: Any) -> bool:
    return pa.types.is_struct(kind) and {part.name for part in kind} == {"bytes", "path"}


def _read_group(path: Path, column: str, group: int) -> Any:
    try:
        with pq.ParquetFile(path) as file:
            return file.read_row_group(group, [column], use_threads=False)[0]
    except pa.ArrowException as error:
        raise OSError("its shard is damaged") from error
