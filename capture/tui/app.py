"""What the two apps share: slow work on a thread, one job at a time, and errors as messages."""

import asyncio
import io
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, ClassVar

from textual import work
from textual.app import App
from textual.binding import Binding, BindingType

from ...core.errors import UnglassError, explain
from ...core.words import printable
from ...dataset.triplet import Triplet
from .dialogs import Form

_TOAST_S = 8
_STOP_LOOK_S = 0.1


class DeskApp(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self) -> None:
        super().__init__()
        self.busy = asyncio.Lock()  # Whoever holds it may read and change the store.
        self._shown_until: dict[str, float] = {}

    def run_until(self, stop: threading.Event) -> None:
        """Run until the user quits or `stop` is set. Return once the job under way is done."""

        def look() -> None:
            if stop.is_set():
                self.workers.cancel_all()  # One might draw on a screen that has gone.
                self.exit()

        async def watch(_: object) -> None:
            self.set_interval(_STOP_LOOK_S, look)

        with _outliving_the_terminal():
            asyncio.run(self.run_async(auto_pilot=watch))  # `run` would not wait for the threads.

    async def redraw(self) -> None:
        """Show the present state. The caller holds `busy`."""
        raise NotImplementedError

    @work
    async def perform(self, job: Callable[[], object]) -> None:
        async with self.busy:
            with self.complaining():
                await asyncio.to_thread(job)
            with self.complaining():  # A job that failed may have done a part of its work.
                await self.redraw()

    @contextmanager
    def complaining(self) -> Iterator[None]:
        try:
            yield
        except (UnglassError, OSError) as error:
            self.complain(error)

    def complain(self, error: UnglassError | OSError) -> None:
        message = printable(explain(error))
        if monotonic() > self._shown_until.get(message, 0):
            self._shown_until[message] = monotonic() + _TOAST_S
            self.notify(message, severity="error", timeout=_TOAST_S, markup=False)

    async def ask_note(self, triplet: Triplet) -> tuple[str, str] | None:
        fields = {"Note (private)": triplet.note, "Tags (published)": " ".join(triplet.tags)}
        return await self.push_screen_wait(Form(fields, lambda note, tags: (note, tags)))

    @work
    async def action_quit(self) -> None:  # type: ignore[override]
        if self.screen.is_modal:
            self.screen.dismiss()
        if self.busy.locked():
            self.notify("Quitting as soon as the camera and the disk are done.", timeout=60)
        await self.busy.acquire()  # A shot on its way to the disk gets there, and nothing follows.
        self.exit()


class _Terminal(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


@contextmanager
def _outliving_the_terminal() -> Iterator[None]:
    """Drop what a closed terminal refuses. Textual's writer would die, and the app wait for it."""
    # Textual draws on this stream everywhere but on Windows, where closing ends the process.
    usual, terminal = sys.__stderr__, io.BufferedWriter(_Terminal(2, "w", closefd=False))
    vars(sys)["__stderr__"] = io.TextIOWrapper(terminal, sys.stderr.encoding, sys.stderr.errors)
    try:
        yield
    finally:
        vars(sys)["__stderr__"] = usual
