"""The folder that holds a user's captures and datasets."""

import os
import re
from pathlib import Path

from ..core.errors import UnglassError
from ..core.files import safe_name


class Workspace:
    """`root`, or else $UNGLASS_WORKSPACE, or else ./unglass-data."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get("UNGLASS_WORKSPACE") or "unglass-data").expanduser()
        self.captures = self.root / "captures"
        self.datasets = self.root / "datasets"
        self.cache = self.root / "cache"  # Only what can be worked out again; safe to delete.

    def dataset(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w.-]*", name) or name != safe_name(name):
            raise UnglassError(
                f"{name!r} cannot name a dataset. Use letters, digits, '-', '_' and '.', as in nrd."
            )
        return self.datasets / name
