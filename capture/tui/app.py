"""What the two apps share: slow work on a thread, one job at a time, and errors as messages."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import ClassVar

from textual import work
from textual.app import App
from textual.binding import Binding, BindingType

from ...core.errors import UnglassError, explain
from ...core.words import printable
from ...dataset.triplet import Triplet
from .dialogs import Form

_TOAST_S = 8


class DeskApp(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self) -> None:
        super().__init__()
        self.busy = asyncio.Lock()  # Whoever holds it may read and change the store.
        self._shown_until: dict[str, float] = {}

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
