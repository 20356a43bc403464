"""How work that may run on another machine changes something on this one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class AtHome:
    """A function that runs where the parallel map was started, wherever it is called.

    A cluster's worker sends the arguments back with its results. The call is then made once, on
    any thread, before those results are yielded.
    """

    function: Callable[..., object]

    def __call__(self, *arguments: Any) -> None:
        self.function(*arguments)
