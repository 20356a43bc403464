"""The shots on a card or in a camera roll, in the order in which they were taken."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path, PurePosixPath

from ...core.errors import UnglassError, UnreadableImageError
from ...core.image import PHOTO_SUFFIXES
from ...core.parallel import parallel_map
from ...core.spool import Spool
from ...dataset.sample import Picture
from ...dataset.tree import Tree, read_tree
from ...dataset.triplet import Original, new_id
from ...dataset.workspace import Workspace
from ..cameras.watcher import half_of
from .grouping import glance


@dataclass(eq=False)
class CardFile:
    path: PurePosixPath  # below the card
    picture: Picture
    taken: datetime | None = None
    glance: int | None = None  # its index among the glances
    stored: bool = False
    trouble: str = ""  # why it can take no place

    @property
    def is_raw(self) -> bool:
        return half_of(self.path.name)[1]

    def read(self, glances: Spool, undecoded: Container[str] | None = None) -> None:
        """Read the header, and glance at the picture unless it can wait: RAW, or in `undecoded`."""
        try:
            photo = self.picture.open()
            self.taken = _time(photo.header.taken)
            if undecoded is None or not (photo.is_raw or photo.digest in undecoded):
                self.glance = glances.add(glance(photo))
        except UnreadableImageError as error:
            self.trouble = error.cause


@dataclass(frozen=True)
class CardShot:
    """One press of the shutter."""

    id: str
    files: list[CardFile]  # the one to show, then any RAW beside it

    @property
    def stored(self) -> bool:
        return any(file.stored for file in self.files)


@dataclass(frozen=True)
class Card:
    files: list[CardFile]  # every photo, by name
    shots: list[CardShot]  # by time; each that is not stored has a glance
    ignored: list[str]  # videos, and other files that are no photos


def list_card(folder: Path, workspace: Workspace) -> Tree:
    """List the files below `folder`, but for the workspace's own. It must hold some photos."""
    if not folder.is_dir():
        raise UnglassError(f"There is no folder {folder}. Pass the card, or a copy of its photos.")
    ours = {path.resolve() for path in (workspace.captures, workspace.datasets, workspace.cache)}
    tree = {
        path: picture
        for path, picture in read_tree(folder).items()
        if ours.isdisjoint(Path(picture.origin).resolve().parents)
    }
    if not any(map(_is_photo, tree)):
        raise UnglassError(f"{folder} holds no photos to import. Pass the card's DCIM folder.")
    return tree


def read_card(tree: Tree, stored: list[Original], glances: Spool, workers: int | None) -> Card:
    """Read every photo once, and decode only those that are not among the `stored`."""
    files = [CardFile(path, tree[path]) for path in _by_name(filter(_is_photo, tree))]
    read, known = partial(CardFile.read, glances=glances), {original.digest for original in stored}
    list(parallel_map(partial(read, undecoded=known), files, workers, "Reading"))
    _mark_copies(_sound(files))
    _mark_stored(_sound(files), stored)
    presses = _presses(_sound(files))
    new = [press[0] for press in presses if not any(file.stored for file in press)]
    list(parallel_map(read, [f for f in new if f.glance is None], workers, "Developing"))
    shots = list(_by_time([press for press in presses if not press[0].trouble]))
    return Card(files, shots, [str(path) for path in tree if not _is_photo(path)])


def _is_photo(path: PurePosixPath) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def _sound(files: list[CardFile]) -> list[CardFile]:
    return [file for file in files if not file.trouble]


def _by_name(paths: Iterable[PurePosixPath]) -> list[PurePosixPath]:
    """Sort as a camera counts: 9 comes before 10, and IMG_9999 before IMG_0001 of its folder."""
    paths = list(paths)
    full = {path.parent for path in paths if re.search(r"(?<!\d)9999$", path.stem)}

    def key(path: PurePosixPath) -> tuple[str, bool, str]:
        wrapped = path.parent in full and bool(re.search(r"(?<!\d)[0-4]\d{3}$", path.stem))
        return _padded(str(path.parent)), wrapped, _padded(path.stem)

    return sorted(paths, key=key)


def _padded(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())


def _mark_copies(files: list[CardFile]) -> None:
    """Equal bytes are one shot, unless only their names give them a time and those lie apart."""
    firsts: dict[object, CardFile] = {}
    for place, file in enumerate(files):
        digest = file.picture.digest
        first = firsts.setdefault((digest, file.taken or file.path.name), file)
        if first is file and place and files[place - 1].picture.digest == digest:
            first = files[place - 1]
        if first is not file:
            file.trouble = f"is the same file as {first.path}."


def _mark_stored(files: list[CardFile], stored: list[Original]) -> None:
    """Let each stored file stand for one on the card: of the same name, if there is a choice."""
    left, named = Counter(o.digest for o in stored), {(o.digest, o.name) for o in stored}
    for file in sorted(files, key=lambda f: (f.picture.digest, f.path.name) not in named):
        file.stored = left[file.picture.digest] > 0
        left[file.picture.digest] -= 1


def _presses(files: list[CardFile]) -> list[list[CardFile]]:
    """Join each RAW to the JPEG of its stem. A stem comes again in every 10,000 shots."""
    presses = {file: [file] for file in files}
    by_half = defaultdict(list)
    for file in files:
        by_half[half_of(file.path.name)].append(file)
    for raw in (file for file in files if file.is_raw):
        singles = [f for f in by_half[half_of(raw.path.name)[0], False] if len(presses[f]) == 1]
        beside = [file for file in singles if file.path.parent == raw.path.parent]
        if twins := beside or [file for file in singles if _coincide(file.taken, raw.taken)]:
            presses[twins[0]] += presses.pop(raw)
    return list(presses.values())


def _coincide(a: datetime | None, b: datetime | None) -> bool:
    return not (a and b) or abs(a - b) < timedelta(seconds=2)


def _by_time(presses: list[list[CardFile]]) -> Iterator[CardShot]:
    """A shot with no time follows the one before it by name. Ids come out the same every time."""
    times = [press[0].taken or press[-1].taken for press in presses]
    if 2 * times.count(None) > len(times):  # The few are strays, and would tear the rest apart.
        times = [None] * len(times)
    saved = (datetime.fromtimestamp(Path(p[0].picture.origin).stat().st_mtime) for p in presses)
    last = next(filter(None, times), None) or min(saved, default=datetime.min)
    timed = [(last := time or last, press) for time, press in zip(times, presses, strict=True)]
    last = datetime.min
    for time, press in sorted(timed, key=lambda pair: pair[0]):
        last = max(time, last + timedelta(milliseconds=1))  # so that ids keep this order
        yield CardShot(
            new_id(last, f"{press[0].picture.digest}{press[0].path.name}".encode()), press
        )


def _time(taken: str | None) -> datetime | None:
    """Read a header's time, which names no zone. A clock that was never set writes zeros."""
    with suppress(ValueError):
        time = datetime.strptime(f"{taken}0"[:26], "%Y:%m:%d %H:%M:%S.%f")
        return time if 1980 <= time.year < 3000 else None
    return None
