"""The signals that end a command: Ctrl-C, a scheduler's SIGTERM, and a terminal that closes."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

# Windows has no SIGHUP, and sends SIGBREAK for Ctrl-Break.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_STOPS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def stopping_at_once() -> AbstractContextManager[None]:
    """Have each raise `KeyboardInterrupt`, so that what is half-done gets undone."""
    return _handling(signal.default_int_handler)


@contextmanager
def stopping_when_ready() -> Iterator[threading.Event]:
    """Have the first only set the event, so that a shot or a step under way reaches the disk."""

    def note(number: int, _: FrameType | None) -> None:
        if asked.is_set() and signal.Signals(number).name != "SIGHUP":  # A terminal sends two.
            raise KeyboardInterrupt
        asked.set()

    asked = threading.Event()
    with _handling(note):
        yield asked


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays so."""
    stops = _STOPS if threading.current_thread() is threading.main_thread() else []
    usual = {n: signal.signal(n, handler) for n in stops if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, before in usual.items():
            signal.signal(number, before)
