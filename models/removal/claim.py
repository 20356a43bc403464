"""Making sure of a place for results, before the time is spent on making them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...core.files import exclusive, make_folder

_TRIAL_BYTES = 2**16


@contextmanager
def claimed(place: Path, lock: Path) -> Iterator[None]:
    """Keep other runs from `place` by a `lock` in the folder that is written to. None stays."""
    require_writable(lock.parent, place)
    with exclusive(lock, f"Another run is writing to {place}. Wait for it to end."):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows may keep a file that is open.
                lock.unlink()


def require_writable(folder: Path, place: Path) -> None:
    """Try `folder` out, and name `place` if it fails. A full disk still takes an empty file."""
    try:
        make_folder(folder)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_TRIAL_BYTES))
    except FileExistsError as error:
        raise NotADirectoryError(error.errno, "Not a folder", error.filename) from None
    except OSError as error:
        error.filename = str(place)
        raise
