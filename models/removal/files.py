"""Which pictures are read, and where each result goes. No input is overwritten."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from ...core.errors import UnglassError
from ...core.hdr import HDR_SUFFIXES
from ...core.image import PHOTO_SUFFIXES
from ...dataset.tree import read_tree
from .extras import EXTRAS
from .original import is_result

FORMATS = ("png", "jpg")
_LOSSY = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".heic", ".heif", ".hif", ".avif"}


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path
    extras: dict[str, Path]


@dataclass(frozen=True)
class Removal:
    """What became of one picture."""

    source: Path
    path: Path | None = None  # of the result
    error: str | None = None
    model: str | None = None
    is_panorama: bool = False
    changed: bool = False
    yaw_deg: float | None = None  # of a panorama's glass
    pitch_deg: float | None = None
    extras: tuple[Path, ...] = ()

    @classmethod
    def of(cls, task: Task, **facts: Any) -> Self:
        """Take a task whose files have all been written."""
        return cls(task.source, task.target, extras=tuple(task.extras.values()), **facts)


def plan_tasks(
    paths: Sequence[Path], out: Path, format: str | None, extras: Sequence[str]
) -> list[Task]:
    """Return a task for each picture, or refuse them all before any is begun."""
    if format not in (None, *FORMATS):
        raise UnglassError(f"There is no format {format!r}. Choose {' or '.join(FORMATS)}.")
    if strange := set(extras) - set(EXTRAS):
        raise UnglassError(f"Cannot write {min(strange)!r}. Choose from {', '.join(EXTRAS)}.")
    if out.exists() and not out.is_dir():
        raise UnglassError(f"{out} is a file. Name a folder for --out.")
    tasks: dict[Path, Task] = {}
    for source, place in (found for path in paths for found in _pictures(path, out)):
        suffix = format or ("jpg" if source.suffix.lower() in _LOSSY else "png")
        stem = out / place.with_suffix("")
        others = {name: Path(f"{stem}.{name}.{EXTRAS[name].format}") for name in extras}
        tasks.setdefault(source.resolve(), Task(source, Path(f"{stem}.{suffix}"), others))
    inputs = {_identity(task.source) for task in tasks.values()} - {None}
    writers: dict[str, Path] = {}  # Some disks ignore letter case.
    for task in tasks.values():
        for target in (task.target, *task.extras.values()):
            if (other := writers.setdefault(str(target).casefold(), task.source)) != task.source:
                raise UnglassError(
                    f"{other} and {task.source} would both be written to {target}. "
                    "Rename one, or give them different --out folders."
                )
            if _identity(target) in inputs:
                raise UnglassError(f"{target} is an input. Choose another folder for --out.")
    return list(tasks.values())


def _pictures(path: Path, out: Path) -> Iterator[tuple[Path, PurePosixPath]]:
    """Yield each picture with its place below `out`. A folder's earlier results are left out."""
    if not path.exists():
        raise UnglassError(f"There is no file or folder {path}. Check the path.")
    if not path.is_dir():
        yield path, PurePosixPath(path.name)
        return
    files = {place: Path(picture.origin) for place, picture in read_tree(path).items()}
    results = out.resolve() if path.resolve() in out.resolve().parents else None
    found = [
        (file, place)
        for place, file in files.items()
        if place.suffix.lower() in PHOTO_SUFFIXES | HDR_SUFFIXES
        and results not in file.resolve().parents
        and not is_result(file)
    ]
    if not found:
        raise UnglassError(f"{path} holds no pictures, or only results. Name another folder.")
    yield from found


def _identity(path: Path) -> tuple[int, int] | None:
    """It is the same for each name of a file, as for IMG.JPG and IMG.jpg on a Mac."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
