"""Ids for imported samples."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..core.files import digest, safe_name
from ..core.words import printable


def unique_ids(paths: Sequence[Sequence[str]]) -> list[str]:
    """Join each path's parts into a file name that stays distinct where case is ignored."""
    names = [re.sub(r"[^\w.-]+", "_", "-".join(filter(None, path))) for path in paths]
    names = [safe_name(name.lstrip("-.")) for name in names]
    uses, met = Counter(name.casefold() for name in names), Counter[str]()
    ids = []
    for path, name in zip(paths, names, strict=True):
        if uses[name.casefold()] > 1:
            whole = "/".join(path)
            met[whole] += 1
            suffix = digest(f"{whole}/{met[whole]}".encode())[:8]
            name = f"{name.encode()[:100].decode(errors='ignore')}-{suffix}"
        ids.append(name)
    return ids


def source_name(path: Path) -> str:
    """Return what to call a source that is at `path`. A home folder's name is its owner's."""
    return "data" if path == Path.home() else printable(path.stem if path.is_file() else path.name)
