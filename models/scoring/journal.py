"""The samples that an unfinished evaluation has scored, from which the next one goes on."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from ...core.command import say
from ...core.errors import explain
from ...core.files import digest, sweep_partials, write_bytes
from .scorer import Attempt, Scored
from .tally import small_jpeg

_PAGE_EVERY_S = 5  # A kill loses no more than this.

_Page = dict[str, list[Attempt]]  # by the name that `Scorer.name` gives a sample


class Journal:
    """It lasts only until its evaluation ends, so a finished one is never merely replayed.

    Evaluations of the same models share a folder, and may run at once. So each adds files of its
    own, and removes only those whose samples it has finished with. Without a `key`, none is kept.
    """

    def __init__(self, cache: Path, key: str | None) -> None:
        self._folder, self._is_kept = cache / "scores" / (key or ""), bool(key)
        self.earlier: _Page = {}
        self._pages: dict[Path, list[str]] = {}
        self._unwritten: _Page = {}
        self._finished: set[str] = set()
        self._due, self._lock, self._has_warned = 0.0, threading.Lock(), False

    def __enter__(self) -> Self:
        for path in self._folder.glob("*.scores") if self._is_kept else ():
            with suppress(OSError, msgspec.DecodeError):  # Its samples are then scored again.
                page = msgspec.msgpack.decode(path.read_bytes(), type=_Page)
                self.earlier |= page
                self._pages[path] = [*page]
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            self._write_page()
        elif self._is_kept:
            with suppress(OSError):
                self._forget()

    def recall(self, name: str, with_pictures: bool) -> Scored | None:
        """Return one of the `earlier` samples, unless its pictures are wanted and were not kept."""
        try:
            files = self._pictures(name).read_bytes() if with_pictures else None
            kept = msgspec.msgpack.decode(files, type=list[bytes]) if files else []
        except (OSError, msgspec.DecodeError):
            return None
        self._finished.add(name)
        return Scored(name, self.earlier[name], kept)

    def note(self, scored: Scored, is_slow: bool) -> None:
        """Of a quick sample only the scores are kept, and those together with others."""
        if not self._is_kept:
            return
        if is_slow and scored.pictures:
            self._write(self._pictures(scored.name), [*map(small_jpeg, scored.pictures)])
        with self._lock:
            self._finished.add(scored.name)
            self._unwritten[scored.name] = scored.attempts
            self._due = self._due or time.monotonic() + _PAGE_EVERY_S
            if is_slow or time.monotonic() >= self._due:
                self._write_page()

    def _write_page(self) -> None:
        path = self._folder / f"{digest(''.join(self._unwritten).encode())}.scores"
        if self._unwritten and self._write(path, self._unwritten):
            self._pages[path] = [*self._unwritten]
        self._unwritten, self._due = {}, 0

    def _write(self, path: Path, content: object) -> bool:
        """A journal that cannot be kept is no reason to give up the scores."""
        try:
            write_bytes(path, msgspec.msgpack.encode(content))
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                say(f"Warning: if this run is stopped, it will start over. {explain(error)}")
            return False
        return True

    def _forget(self) -> None:
        for path, names in self._pages.items():
            if self._finished.issuperset(names):
                path.unlink(missing_ok=True)
        for path in self._folder.glob("*.pictures"):
            if path.stem in self._finished:
                path.unlink(missing_ok=True)
        if not any(self._folder.glob("*.scores")):
            sweep_partials(self._folder)
            self._folder.rmdir()

    def _pictures(self, name: str) -> Path:
        return self._folder / f"{name}.pictures"
