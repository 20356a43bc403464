"""What a workspace remembers of one repository's pushes and pulls. It never leaves the machine."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Literal

from ...core.files import cached, safe_name, write_bytes
from ..shards import read_entries

# The cards that were on the Hub when last looked at, that a push was about to commit, and that a
# pull was about to leave in the workspace, and left there.
Moment = Literal["seen", "sent", "due", "pulled"]


class Ledger:
    def __init__(self, folder: Path, repo: str) -> None:
        self._folder, self.root = folder, folder.with_name(f".{folder.name}.hub")
        self._cards = self.root / safe_name(repo.lower().replace("/", "--"))

    def card(self, moment: Moment) -> bytes:
        path = self._cards / f"{moment}.md"
        return path.read_bytes() if path.exists() else b""

    def note_card(self, moment: Moment, text: bytes) -> None:
        write_bytes(self._cards / f"{moment}.md", text)

    def samples(self, path: str) -> list[str]:
        """Return `id/version` for each sample of a shard, if it is here or was ever pushed."""
        if (note := self._note(path)).exists():
            return note.read_text("utf-8").splitlines()
        return [f"{entry.id}/{entry.version}" for entry in read_entries(self._folder / path)]

    def has_pushed(self, path: str) -> bool:
        return self._note(path).exists()

    def note_pushed(self, paths: Iterable[str]) -> None:
        """Remember what these shards hold, for after a build has replaced them."""
        for path in paths:
            cached(self._note(path), "\n".join(self.samples(path)).encode)

    def has_weights(self, content: str) -> bool:
        """Tell whether a model's weights, by the Hub's id for them, were pushed from here."""
        return (self._cards / safe_name(content)).exists()

    def note_weights(self, content: str) -> None:
        write_bytes(self._cards / safe_name(content), b"")

    def _note(self, path: str) -> Path:
        return self.root / "samples" / PurePosixPath(path).stem
