"""The folder that holds a user's captures, datasets and runs."""

import os
import re
from pathlib import Path

from ..core.errors import UnglassError
from ..core.files import safe_name, write_bytes


class Workspace:
    """`root`, or else $UNGLASS_WORKSPACE, or else ./unglass-data."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get("UNGLASS_WORKSPACE") or "unglass-data").expanduser()
        self.captures = self.root / "captures"
        self.datasets = self.root / "datasets"
        self.runs = self.root / "runs"
        self.cache = self.root / "cache"  # Only what can be worked out again; safe to delete.

    def dataset(self, name: str) -> Path:
        return self.datasets / _checked(name, "dataset")

    def run(self, name: str) -> Path:
        return self.runs / _checked(name, "run")

    def dataset_names(self) -> list[str]:
        return sorted(card.parent.name for card in self.datasets.glob("*/README.md"))

    def note_built(self, name: str) -> None:
        write_bytes(self.datasets / ".last", name.encode())

    def last_built(self) -> Path | None:
        """Return the dataset that `dataset build` made last, if it is still there."""
        note = self.datasets / ".last"
        name = note.read_text("utf-8") if note.exists() else None
        return self.datasets / name if name and name in self.dataset_names() else None

    def built(self, name: str | None) -> Path:
        """Return the dataset `name`, or else the one that was built last."""
        names = self.dataset_names()
        if folder := self.datasets / name if name in names else not name and self.last_built():
            return folder
        raise UnglassError(
            f"{self.root} has no dataset {f'named {name!r}' if name else 'that was built last'} "
            f"(it has: {', '.join(names) or 'none'}). Name one, or run `dataset build NAME`."
        )


def _checked(name: str, kind: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name) or name != safe_name(name):
        raise UnglassError(
            f"{name!r} cannot name a {kind}. Use letters, digits, '-', '_' and '.', as in nrd."
        )
    return name
