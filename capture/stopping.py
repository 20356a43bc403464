"""The signals that end a session, each in a way that puts the camera back."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Windows has no SIGHUP, and sends SIGBREAK for Ctrl-Break.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_STOPS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def stop_at_once() -> None:
    """Have each of them raise `KeyboardInterrupt`, as Ctrl-C does."""
    for number in _STOPS:
        signal.signal(number, signal.default_int_handler)


@contextmanager
def stopping_between_shots() -> Iterator[threading.Event]:
    """Have the first of them only set the event, so that a shot under way reaches the disk."""

    def note(number: int, _: object) -> None:
        if signal.Signals(number).name != "SIGHUP":  # Closing a terminal sends two of those.
            stop_at_once()
        asked.set()

    asked = threading.Event()
    before = {number: signal.signal(number, note) for number in _STOPS}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
