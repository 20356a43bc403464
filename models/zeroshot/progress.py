"""Progress through work that takes a minute, or hours, for one picture."""

import sys
import time
from collections.abc import Iterable
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ...core.command import say

_LINE_EVERY_S = 30


def work_through(steps: Iterable[object], label: str, total: int) -> None:
    """Show a bar on a terminal, and a line now and then in a log."""
    # Bars stack only on one console. While another is live, stderr is a proxy that holds its own.
    console = getattr(sys.stderr, "_FileProxy__console", None) or Console(stderr=True)
    hidden = not console.is_terminal
    columns = BarColumn(20), TextColumn("{task.description}")
    start = line_at = time.monotonic()
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(label, total=total)
        for done, _ in enumerate(steps, 1):
            now = time.monotonic()
            left = timedelta(seconds=round((now - start) / done * (total - done)))
            status = f"{label}: step {done:,} of {total:,}, {left} left"
            bar.update(task, completed=done, description=status)
            if hidden and now - line_at >= _LINE_EVERY_S:
                line_at = now
                say(status)
