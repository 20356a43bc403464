"""Rows dealt into piles on the disk, so that a job too large for memory takes one at a time."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from .arrays import Array

MAX_PILES = 100  # Each is an open file, and macOS allows 256.
_HELD_BYTES = 25_000_000  # of all the piles, before they move to temporary files


class Piles:
    def __init__(self, count: int, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._files = [SpooledTemporaryFile(_HELD_BYTES // count) for _ in range(count)]  # noqa: SIM115

    def deal(self, rows: Array, keys: Array) -> None:
        """Add rows. Those with one key land on one pile, in the order in which they came."""
        numbers = (keys % len(self._files)).astype(np.uint8)
        dealt = rows.take(numbers.argsort(kind="stable"))
        ends = np.bincount(numbers, minlength=len(self._files)).cumsum()
        for file, part in zip(self._files, np.split(dealt, ends[:-1]), strict=True):
            file.write(part.data)

    def take(self) -> Iterator[Array]:
        """Yield each pile, and leave its place empty."""
        for file in self._files:
            file.seek(0)
            rows = np.frombuffer(file.read(), self._dtype)
            file.seek(0)
            file.truncate()
            yield rows

    def close(self) -> None:
        for file in self._files:
            file.close()
