"""A list of arrays that moves to a temporary file as it grows."""

from array import array
from collections.abc import Iterable, Sequence
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any

import numpy as np

from .arrays import Array

_HELD_BYTES = 20_000_000


class Spool(Sequence[Array]):
    """Each array has any number of rows of `dtype`. Threads may share a spool."""

    def __init__(self, dtype: np.dtype[Any], arrays: Iterable[Array] = ()) -> None:
        self._dtype, self._starts, self._lock = dtype, array("q", [0]), Lock()
        self._file = SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        for rows in arrays:
            self.add(rows)

    def add(self, rows: Array) -> int:
        """Append an array, and return its index."""
        with self._lock:
            self._file.seek(self._starts[-1])
            self._starts.append(self._starts[-1] + self._file.write(rows.tobytes()))
            return len(self) - 1

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> Array:  # type: ignore[override]
        start, end = self._starts[index], self._starts[index + 1]
        with self._lock:
            self._file.seek(start)
            return np.frombuffer(self._file.read(end - start), self._dtype)

    def close(self) -> None:
        self._file.close()
