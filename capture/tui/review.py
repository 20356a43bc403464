"""`capture review`: the session's views, at the desk."""

import asyncio
from functools import partial
from itertools import combinations
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal

from ...core.errors import UnglassError
from ...core.words import Backing, Role, counted
from ...dataset.store import Change
from ...dataset.triplet import Triplet, new_id, parse_glass_mm
from .. import protocol
from ..desk import Desk
from .app import DeskApp
from .dialogs import Choice, Form
from .views import KeyBar, Pictures, TripletTable, Verdict, thumbnails


class ReviewApp(DeskApp):
    """Keys act on the marked triplets, or on the one under the cursor if none is marked."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "mark", key_display="Space"),
        Binding("asterisk", "mark_all", "mark all", key_display="*"),
        Binding("d", "change('discard')", "exclude"),
        Binding("r", "change('restore')", "restore"),
        Binding("a", "change('accept')", "accept"),
        Binding("s", "swap", "swap roles"),
        Binding("m", "merge", "merge scenes"),
        Binding("n", "new_scene", "new scene"),
        Binding("c", "correct", "correct"),
        Binding("e", "note", "note, tags"),
        Binding("u", "undo", "undo"),
        Binding("q", "quit", "quit"),
    ]

    def __init__(self, desk: Desk, triplets: list[Triplet]) -> None:
        super().__init__()
        self.desk, self.ids = desk, [triplet.id for triplet in triplets]
        self.marked: set[str] = set()
        self.table = TripletTable(
            " ", "Day", "Time", "Location", "Status", "Shift", "Scene", "Backing", "Glass"
        )

    @property
    def current(self) -> Triplet:
        return self.desk.triplets[self.ids[self.table.cursor_row]]

    @property
    def chosen(self) -> list[Triplet]:
        return [self.desk.triplets[id] for id in sorted(self.marked)] or [self.current]

    def compose(self) -> ComposeResult:
        with Horizontal(id="middle"):
            with Container(id="views"):
                yield Pictures()
            with Horizontal(id="lists", classes="wide"):
                yield self.table
        yield Verdict()
        yield KeyBar()

    def on_mount(self) -> None:
        self._show_table()
        for triplet in (self.desk.triplets[id] for id in self.ids):
            if triplet.shots and triplet.report is None:  # A crash came before its check.
                self.perform(partial(self.desk.settle, triplet.id))

    async def redraw(self) -> None:
        self._show_table()
        await self._show_current()

    def _show_table(self) -> None:
        self.table.show([self.desk.triplets[id] for id in self.ids], self.desk, self.marked)
        marks = f", {len(self.marked)} marked" if self.marked else ""
        self.table.border_title = counted(len(self.ids), "triplet") + marks

    async def _show_current(self) -> None:
        triplet = self.current
        self.query_one(Verdict).show(triplet, triplet.id)
        images = await asyncio.to_thread(thumbnails, self.desk, triplet)
        self.query_one(Pictures).show(images, triplet)

    @work
    async def on_data_table_row_highlighted(self, event: TripletTable.RowHighlighted) -> None:
        async with self.busy:
            if event.cursor_row == self.table.cursor_row:  # Skip the rows that were scrolled past.
                await self._show_current()

    def action_mark(self) -> None:
        self.marked ^= {self.current.id}
        self._show_table()
        self.table.action_cursor_down()

    def action_mark_all(self) -> None:
        self.marked = set() if self.marked else set(self.ids)
        self._show_table()

    def action_change(self, name: str) -> None:
        self._change(getattr(protocol, name))

    def action_merge(self) -> None:
        self.perform(partial(self.desk.merge_scenes, self._take_chosen()))

    def action_new_scene(self) -> None:
        self._change(partial(protocol.set_apart, scene=new_id()))

    def action_undo(self) -> None:
        self.perform(self.desk.undo)

    @work
    async def action_swap(self) -> None:
        pairs = {f"{a.letter} and {b.letter}": (a, b) for a, b in combinations(Role, 2)}
        if pair := await self.push_screen_wait(Choice("Swap which roles?", pairs)):
            self._change(partial(protocol.swap, a=pair[0], b=pair[1]))

    @work
    async def action_correct(self) -> None:
        def parse(location: str, glass_mm: str, backing: str) -> Change:
            kind = backing.strip().lower()
            if kind and kind not in list(Backing):
                raise UnglassError(f"The backing is mirror or black, not {backing!r}.")
            return partial(
                protocol.correct,
                location=self.desk.location_named(location) if location.strip() else None,
                backing=Backing(kind) if kind else None,
                glass_mm=parse_glass_mm(glass_mm),
            )

        first = f"Correct {counted(len(self.chosen), 'triplet')}; empty fields stay.\n\nLocation"
        fields = dict.fromkeys([first, "Glass thickness in mm", "Backing: mirror or black"], "")
        if change := await self.push_screen_wait(Form(fields, parse)):
            self._change(change)

    @work
    async def action_note(self) -> None:
        triplet = self.current
        if answer := await self.ask_note(triplet):
            change = partial(protocol.annotate, note=answer[0], tags=answer[1])
            self.perform(partial(self.desk.change, [triplet], change))

    def _change(self, change: Change) -> None:
        self.perform(partial(self.desk.change, self._take_chosen(), change))

    def _take_chosen(self) -> list[Triplet]:
        """Marks end with the change that uses them, so that none is forgotten off the screen."""
        chosen, self.marked = self.chosen, set()
        return chosen
