"""Questions that are asked over the main screen."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList

from ...core.errors import UnglassError
from ...core.words import printable

Answer = TypeVar("Answer")


class Choice(ModalScreen[Answer | None], Generic[Answer]):
    """Pick one of several answers, by their labels. Escape gives None."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, question: str, answers: Mapping[str, Answer], first: int = 0) -> None:
        super().__init__(classes="dialog")
        self._question, self._answers, self._first = question, answers, first

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Label(printable(self._question), markup=False)
            yield OptionList(*map(printable, self._answers), markup=False, compact=True)

    def on_mount(self) -> None:
        self.query_one(OptionList).highlighted = self._first

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(self._answers.values())[event.option_index])


class Form(ModalScreen[Answer | None], Generic[Answer]):
    """Fill in fields, by their labels, until `parse` takes their texts. Escape gives None."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, fields: Mapping[str, str], parse: Callable[..., Answer]) -> None:
        super().__init__(classes="dialog")
        self._fields, self._parse = fields, parse

    def compose(self) -> ComposeResult:
        with Vertical():
            for label, value in self._fields.items():
                yield Label(label, markup=False)
                yield Input(printable(value), compact=True, select_on_focus=False)
            several = "Tab moves on, " if len(self._fields) > 1 else ""
            yield Label(f"{several}Enter confirms, Escape skips.", id="hint", markup=False)

    def on_input_submitted(self) -> None:
        try:
            self.dismiss(self._parse(*(field.value for field in self.query(Input))))
        except UnglassError as error:
            hint = self.query_one("#hint", Label)
            hint.update(str(error))
            hint.add_class("failed")
