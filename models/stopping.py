"""Ctrl-C, and the SIGTERM with which a scheduler ends a job."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType


def stopping_as_on_ctrl_c() -> AbstractContextManager[None]:
    """Have SIGTERM raise `KeyboardInterrupt`, so that whatever is half-written gets removed."""
    return _handling(signal.default_int_handler, signal.SIGTERM)


@contextmanager
def deferred_stop() -> Iterator[list[int]]:
    """Only note either signal, so that a step can end and be saved. A repeat stops at once."""
    caught: list[int] = []

    def note(number: int, _: FrameType | None) -> None:
        caught.append(number)
        signal.signal(number, signal.default_int_handler)

    with _handling(note, signal.SIGINT, signal.SIGTERM):
        yield caught


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], object], *numbers: int) -> Iterator[None]:
    is_allowed = threading.current_thread() is threading.main_thread()
    usual = {number: signal.signal(number, handler) for number in numbers if is_allowed}
    try:
        yield
    finally:
        for number, before in usual.items():
            signal.signal(number, before)
