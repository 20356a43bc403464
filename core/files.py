"""Files that appear whole or not at all, and names that are safe on every system."""

import errno
import glob
import os
import re
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

import filelock
import xxhash

from .errors import UnglassError

_PARTIAL = ".partial"
_NAME_KEPT = 40  # in a partial file's name, since the whole may be as long as the system allows
_WINDOWS_DEVICE = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)")
# Windows renames nothing that is open, as a file is for a moment in a reader or a virus scanner.
_RENAME_WAITS_S = (0.01, 0.05, 0.2, 0.5, 1, 2) if sys.platform == "win32" else ()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block ends and it is on the disk."""
    make_folder(path.parent)
    partial = path.with_name(f".{path.name[:_NAME_KEPT]}.{os.urandom(4).hex()}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        move(partial, path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # On a read-only disk, this would hide the error that matters.
            partial.unlink()


def start_flush(file: BinaryIO) -> None:
    """Have the disk work while we do, so that little is left to wait for at the end."""
    if sys.platform == "linux":
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)


def cached(path: Path, make: Callable[[], bytes]) -> bytes:
    """Return the file's bytes, which `make` gives the first time."""
    if not path.exists():
        write_bytes(path, make())
    return path.read_bytes()


def move(source: Path, target: Path) -> None:
    """Rename so that a power cut cannot undo it."""
    make_folder(target.parent)
    for wait_s in (*_RENAME_WAITS_S, None):
        try:
            source.replace(target)
            break
        except PermissionError:
            if wait_s is None:
                raise
            time.sleep(wait_s)
    _sync(target.parent)


def make_folder(folder: Path) -> None:
    missing = takewhile(lambda path: not path.is_dir(), (folder, *folder.parents))
    for path in reversed([*missing]):  # On Windows, even the drive may be missing.
        path.mkdir(exist_ok=True)
        _sync(path.parent)


def partials_of(path: Path) -> Iterator[Path]:
    return path.parent.glob(f".{glob.escape(path.name[:_NAME_KEPT])}.????????{_PARTIAL}")


def sweep_partials(folder: Path, *, deep: bool = True) -> None:
    """Remove what killed writers left below `folder`. Hold the lock that its writers take."""
    for partial in (folder.rglob if deep else folder.glob)(f".*{_PARTIAL}"):
        partial.unlink()


@contextmanager
def exclusive(path: Path, busy: str, wait_s: float = 0) -> Iterator[None]:
    """Hold the lock file `path`, or refuse with the message `busy`. A dead process holds none."""
    make_folder(path.parent)
    lock = filelock.FileLock(path, timeout=wait_s, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UnglassError(busy) from None
    try:
        yield
    finally:
        lock.release()


def safe_name(text: str) -> str:
    """Return `text` as one file name that Linux, macOS and Windows all take."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', "_", unicodedata.normalize("NFC", text))
    name = name.encode(errors="replace")[:120].decode(errors="ignore").strip(". ")
    return f"_{name}" if not name or _WINDOWS_DEVICE.match(name) else name


def digest(data: bytes) -> str:
    """Return a name for some content. It is quick, and no defence against forgery."""
    return xxhash.xxh3_128_hexdigest(data)


def _sync(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Network shares may not offer it.
                raise
        finally:
            os.close(descriptor)
