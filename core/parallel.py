"""The project's one parallel map."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from operator import length_hint
from typing import TypeVar

from rich.progress import MofNCompleteColumn, Progress

from .progress import new_bar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_DEFAULT_WORKERS = 8  # Each holds a whole triplet, and more would only wait for the disk.


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    label: str | None = None,
    total: int | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(item)` in order, with only a few results in memory at a time.

    Threads do the work, since decoders, OpenCV and NumPy release the GIL. With a `label`, a
    terminal shows a progress bar; `total` is for items that have no length.
    """
    workers = workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
    total, waiting = total or length_hint(items), iter(items)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with new_bar(*columns, wanted=bool(label and total)) as progress, ExitStack() as stack:
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        task = progress.add_task(label or "", total=total)
        running: deque[Future[Result]] = deque()
        while True:
            ahead = islice(waiting, workers + 1 - len(running))
            running.extend(pool.submit(function, item) for item in ahead)
            if not running:
                return
            yield running.popleft().result()
            progress.advance(task)
