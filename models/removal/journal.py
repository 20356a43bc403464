"""The pictures that an unfinished batch has written, from which the next one goes on."""

from contextlib import suppress
from pathlib import Path

import msgspec

from ...core.files import digest
from .files import Removal, Task

_FACTS = "model", "is_panorama", "changed", "yaw_deg", "pitch_deg"


class Journal:
    """A line for each picture. It holds while the recipe and all that picture's files are the same.

    It names no file, since it lies among the results. Without a `recipe`, nothing is recalled.
    """

    def __init__(self, path: Path, recipe: object | None) -> None:
        self._path, self._recipe = path, recipe
        self._earlier: dict[str, dict[str, object]] = {}
        for line in path.read_bytes().splitlines() if recipe and path.exists() else ():
            with suppress(msgspec.DecodeError):  # A kill may have cut it short.
                self._earlier |= msgspec.json.decode(line, type=dict[str, dict[str, object]])

    def recall(self, task: Task) -> Removal | None:
        with suppress(OSError, KeyError, TypeError):
            return Removal.of(task, **self._earlier[self._name(task)])
        return None

    def note(self, task: Task, removal: Removal) -> None:
        if self._recipe and not removal.error:
            facts = {name: getattr(removal, name) for name in _FACTS}
            with suppress(OSError), self._path.open("ab") as file:  # At worst, it is done again.
                file.write(b"\n" + msgspec.json.encode({self._name(task): facts}))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)

    def _name(self, task: Task) -> str:
        files = task.source, task.target, *task.extras.values()
        stamps = [(file.name, (s := file.stat()).st_size, s.st_mtime_ns) for file in files]
        return digest(repr((self._recipe, stamps)).encode())
