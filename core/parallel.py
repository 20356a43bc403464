"""The project's one parallel map."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_DEFAULT_WORKERS = 8  # Each holds a whole triplet, and more would only wait for the disk.
_PACE_S = 86_400  # The time left goes by so long a past, since one item may take hours.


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
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    total, waiting = total or length_hint(items), iter(items)
    hidden = not (label and total and console.is_terminal)
    progress = Progress(
        *columns, console=console, transient=True, disable=hidden, speed_estimate_period=_PACE_S
    )
    with progress, ExitStack() as stack:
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
