"""Progress through work that takes minutes or hours."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TaskProgressColumn, TextColumn

from .command import say
from .words import printable

Tick = Callable[[str, float | None], None]  # takes a status, and the share that is done

_CONSOLE = Console(stderr=True, soft_wrap=True)  # Bars stack only if they share one.
_LINE_EVERY_S = 30
_PACE_S = 86_400  # The time left goes by so long a past, since one item may take hours.


def new_bar(*columns: ProgressColumn | str, wanted: bool = True) -> Progress:
    """Return a bar that only a terminal shows, and that leaves no trace."""
    hidden = not (wanted and _CONSOLE.is_terminal)
    return Progress(
        *columns,
        console=_CONSOLE,
        transient=True,
        disable=hidden,
        redirect_stdout=False,  # Rich would send results to the bar's console, which is stderr.
        speed_estimate_period=_PACE_S,
    )


@contextmanager
def ticking(at_once: bool = False) -> Iterator[Tick]:
    """Show a status beside a bar on a terminal, and as a line now and then in a log."""
    line_at = time.monotonic() - _LINE_EVERY_S * at_once

    def tick(status: str, share: float | None) -> None:
        nonlocal line_at
        bar.update(task, completed=share, description=printable(status))
        if bar.disable and time.monotonic() - line_at >= _LINE_EVERY_S:
            line_at = time.monotonic()
            say(status)

    words = TextColumn("{task.description}", markup=False)
    with new_bar(BarColumn(20), TaskProgressColumn(), words) as bar:
        task = bar.add_task("Starting", total=1)
        yield tick
