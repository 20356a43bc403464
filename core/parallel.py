"""The project's one parallel map."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from operator import length_hint
from typing import Any, Protocol, TypeVar

from rich.progress import MofNCompleteColumn, Progress

from .extra import needs_extra
from .progress import new_bar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_DEFAULT_WORKERS = 8  # Each holds a whole triplet, and more would only wait for the disk.
_LOOK_S = 1  # While a result is slow to come, a cluster may grow, or lose its last worker.


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    label: str | None = None,
    total: int | None = None,
    cluster: str | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(item)` in order, with only a few results in memory at a time.

    Threads do the work, since decoders, OpenCV and NumPy release the GIL. With a `label`, a
    terminal shows a progress bar; `total` is for items that have no length.

    With `cluster`, the address of a Dask scheduler, its workers do the work instead. Each gets a
    copy of `function`, which must make any change that the caller is to see through an `AtHome`.
    """
    total, waiting = total or length_hint(items), iter(items)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with (
        new_bar(*columns, wanted=bool(label and total)) as progress,
        _threads(function, workers) if cluster is None else _dask(function, cluster) as executor,
    ):
        task = progress.add_task(label or "", total=total)
        running: deque[Future[list[Result]]] = deque()
        while True:
            room = executor.room()
            while len(running) < room and (batch := list(islice(waiting, executor.batch))):
                running.append(executor.submit(batch))
            if not running:
                return
            if wait([running[0]], _LOOK_S).done:
                for result in running.popleft().result():
                    yield result
                    progress.advance(task)


def require_cluster(address: str | None) -> None:
    """Refuse a cluster that cannot take work, before any time is spent on reading the inputs."""
    if address is not None:
        with _dask(repr, address):
            pass


class _Executor(Protocol):
    batch: int  # how many items the next task should have

    def room(self) -> int:
        """Return how many tasks may be under way or waiting to be read."""

    def submit(self, items: list[Any]) -> Future[list[Any]]: ...


@dataclass
class _Threads:
    function: Callable[[Any], Any]
    pool: ThreadPoolExecutor
    count: int
    batch: int = 1

    def room(self) -> int:
        return self.count + 1

    def submit(self, items: list[Any]) -> Future[list[Any]]:
        return self.pool.submit(lambda: [self.function(item) for item in items])


@contextmanager
def _threads(function: Callable[[Any], Any], count: int | None) -> Iterator[_Executor]:
    count = count or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
    pool = ThreadPoolExecutor(count)
    try:
        yield _Threads(function, pool, count)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _dask(function: Callable[[Any], Any], address: str) -> Iterator[_Executor]:
    with needs_extra("--cluster"):
        from .cluster import Cluster, connected

    with connected(address) as client:
        yield Cluster(client, address, function)
