"""PHOTOS: whatever a user names as a source of photos, turned into one list."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from ..core.arrays import Size
from ..core.builtin import PHOTOS, builtin_photo
from ..core.errors import UnglassError, UnreadableImageError
from ..core.image import PHOTO_SUFFIXES
from ..core.parallel import parallel_map
from ..core.words import Role
from ..dataset.hub.ids import HubId
from ..dataset.ids import source_name
from ..dataset.resolve import Data, locate
from ..dataset.sample import LeftOut, Picture
from ..dataset.splits import SPLITS
from ..dataset.tree import Tree, file_picture, read_tree, tidy_path
from ..dataset.workspace import Workspace
from .spool import PACKED, spooled

MIN_SIDE_PX = 64
_POOLS = {"transmission_layer": Role.TRANSMISSION, "reflection_layer": Role.REFLECTION}
# Without a list of its own for the test, VOC's `val` serves both held-out splits.
_VOC_LISTS = {"trainval": SPLITS, "train": SPLITS[:1], "val": SPLITS[1:], "test": SPLITS[2:]}


@dataclass(frozen=True)
class Source:
    """A photo to blend."""

    picture: Picture
    roles: frozenset[Role] = frozenset(_POOLS.values())
    splits: Sequence[str] = SPLITS  # where its collection lets it go
    size: Size = (0, 0)


def find_photos(
    places: Sequence[Data | Source], names: Path | None, workspace: Workspace, workers: int | None
) -> tuple[list[Source], list[LeftOut]]:
    """Return the usable photos, each once and in an order that only their content decides.

    `names` is a file that lists the photos to take. With no `places`, the built-in ones serve.
    """
    listed = _listed(file_picture(names)) if names else None
    found = [source for place in places for source in _find(place, listed, workspace)]
    if not places:
        found = [Source(Picture(f"built-in/{n}", n, partial(builtin_photo, n))) for n in PHOTOS]
    found.sort(key=lambda source: source.picture.name)
    photos: dict[str, Source] = {}
    skipped = []
    for source in parallel_map(_surveyed, found, workers, "Reading photos"):
        if isinstance(source, LeftOut):
            skipped.append(source)
        elif first := photos.get(source.picture.digest):
            photos[source.picture.digest] = replace(first, roles=first.roles | source.roles)
        else:
            photos[source.picture.digest] = source
    return [photos[digest] for digest in sorted(photos)], skipped


def _surveyed(source: Source) -> Source | LeftOut:
    name = source.picture.name
    try:
        width, height = size = source.picture.open().header.size
    except UnreadableImageError as error:
        return LeftOut(name, "unreadable", str(error))
    if min(size) < MIN_SIDE_PX:
        return LeftOut(name, "tiny", f"{name} is only {width}×{height} px.")
    return replace(source, size=size)


def _find(place: Data | Source, listed: set[str] | None, workspace: Workspace) -> list[Source]:
    if isinstance(place, Source):
        return [place]
    collection, tree = _open(place, workspace)
    photos = {path: p for path, p in tree.items() if path.suffix.lower() in PHOTO_SUFFIXES}
    for path, picture in photos.items():
        picture.name = str(collection / path)
    if listed is not None:
        photos = {path: picture for path, picture in photos.items() if path.stem in listed}
    sources = _in_devkit(photos, tree, listed is None) or _in_pools(photos)
    if not (sources := sources or [Source(picture) for picture in photos.values()]):
        wanted = "photos" if listed is None else "photos that the list names"
        raise UnglassError(f"{place} holds no {wanted}. Name a folder or an archive of them.")
    return sources


def _open(place: Data, workspace: Workspace) -> tuple[PurePosixPath, Tree]:
    """Return a name for the collection, and its files with those in its archives."""
    root = locate(place, workspace)
    if isinstance(root, HubId):
        from ..dataset.hub.snapshot import Snapshot

        name, files = root.repo, Snapshot(root, or_last=True).tree("default", None)
    elif root.is_dir():
        name, files = source_name(root.resolve()), read_tree(root)
    else:
        name, files = "", {tidy_path(root.name): file_picture(root)}
    tree: Tree = {}
    for path, picture in files.items():
        file = Path(picture.origin)
        if path.name.lower().endswith(PACKED) and file.is_file():
            tree |= {path / inner: item for inner, item in spooled(file, workspace).items()}
        elif path.suffix.lower() in (".tar", ".zip") and file.is_file():
            tree |= {path / inner: item for inner, item in read_tree(file).items()}
        else:
            tree[path] = picture
    return PurePosixPath(name), tree


def _in_devkit(photos: Tree, tree: Tree, by_its_lists: bool) -> list[Source]:
    """Return the photos of VOC devkits, whose other pictures are masks."""
    sources = []
    for root in sorted({path.parent.parent for path in photos if path.parent.name == "JPEGImages"}):
        inside = {p.stem: item for p, item in photos.items() if p.parent == root / "JPEGImages"}
        files = {name: tree.get(root / f"ImageSets/Main/{name}.txt") for name in _VOC_LISTS}
        splits = {
            stem: _VOC_LISTS[name]
            for name, file in files.items()
            if file and by_its_lists
            for stem in _listed(file) & inside.keys()
        }
        if _VOC_LISTS["test"] in splits.values():
            splits = {stem: own[:1] if own == SPLITS[1:] else own for stem, own in splits.items()}
        sources += [Source(inside[s], splits=splits.get(s, SPLITS)) for s in splits or inside]
    return sources


def _in_pools(photos: Tree) -> list[Source]:
    """Return the photos of Zhang's layout, which keeps a pool for each role side by side."""
    folders = {path.parent for path in photos}
    return [
        Source(picture, frozenset([_POOLS[path.parent.name]]))
        for path, picture in photos.items()
        if path.parent.name in _POOLS and {path.parent.with_name(n) for n in _POOLS} <= folders
    ]


def _listed(file: Picture) -> set[str]:
    """Read a list of names, one a line, with or without folders and suffixes."""
    try:
        return set(_stems(file.read().decode("utf-8-sig").splitlines()))
    except UnicodeDecodeError:
        raise UnglassError(f"{file.origin} is not UTF-8 text. Save it as that.") from None


def _stems(lines: Iterable[str]) -> Iterator[str]:
    for line in filter(None, map(str.strip, lines)):
        # VOC's lists of one class mark a photo with 1, 0 or -1, for one without the class.
        name, *mark = re.split(r"\s+(-?1|0)$", line)
        path = tidy_path(name.strip('"'))
        if "-1" not in mark:
            yield path.stem if path.suffix.lower() in PHOTO_SUFFIXES else path.name
