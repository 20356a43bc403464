"""The project's one parallel map."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_DEFAULT_WORKERS = 8  # Each holds a whole triplet, and more would only wait for the disk.


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int | None = None,
    label: str | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(item)` in order, with only a few results in memory at a time.

    Threads do the work, since decoders, OpenCV and NumPy release the GIL. With a `label`, a
    terminal shows a progress bar.
    """
    workers = workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not (label and items and console.is_terminal)
    progress = Progress(*columns, console=console, transient=True, disable=hidden)
    with progress, ThreadPoolExecutor(workers) as pool:
        task = progress.add_task(label or "", total=len(items))
        running: deque[Future[Result]] = deque()
        for done in range(len(items)):
            ahead = items[done + len(running) : done + workers + 1]
            running.extend(pool.submit(function, item) for item in ahead)
            yield running.popleft().result()
            progress.advance(task)
