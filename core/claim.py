"""Making sure of a place for results, before the time is spent on making them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .files import digest, exclusive, make_folder, partials_of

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


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Claim one file or folder among others, and clear what a killed writer of it left."""
    with claimed(path, path.with_name(f".unglass-{digest(repr(path.name).encode())[:8]}.lock")):
        for partial in partials_of(path):
            partial.unlink()
        yield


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
