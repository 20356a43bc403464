"""PHOTOS: whatever a user names as a source of photos, turned into one list."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ..core.arrays import Size
from ..core.errors import UnglassError, UnreadableImageError
from ..core.image import PHOTO_SUFFIXES
from ..core.parallel import parallel_map
from ..core.raw import RAW_SUFFIXES
from ..core.words import Role
from ..dataset.resolve import Data
from ..dataset.sample import LeftOut, Picture
from ..dataset.splits import SPLITS, split_in
from ..dataset.tree import Tree, file_picture, tidy_path
from ..dataset.workspace import Workspace
from .collection import open_collection

MIN_SIDE_PX = 64
_CLEAN, _VOC_PHOTOS = "transmission_layer", "JPEGImages"
_POOLS = {_CLEAN: Role.TRANSMISSION, "reflection_layer": Role.REFLECTION}
# Without a list of its own for the test, VOC's `val` serves both held-out splits.
_VOC_LISTS = {"trainval": SPLITS, "train": SPLITS[:1], "val": SPLITS[1:], "test": SPLITS[2:]}
_Splits = dict[PurePosixPath, Sequence[str]]


@dataclass(frozen=True)
class Source:
    """A photo to blend."""

    picture: Picture
    name: str = ""  # It is published, so it has its collection's name but no folder's.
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
    given: Sequence[Data | Source | None] = [*places] or [None]
    found = [item for place in given for item in _find(place, listed, workspace)]
    skipped = [item for item in found if isinstance(item, LeftOut)]
    sources = sorted((s for s in found if isinstance(s, Source)), key=lambda source: source.name)
    absent = (listed or set()) - {PurePosixPath(source.name).stem for source in sources}
    skipped += [LeftOut(name, "absent") for name in sorted(absent)]
    photos: dict[str, Source] = {}
    for source in parallel_map(_surveyed, sources, workers, "Reading photos"):
        if isinstance(source, LeftOut):
            skipped.append(source)
        elif first := photos.get(source.picture.digest):
            splits = max(first.splits, source.splits, key=lambda own: SPLITS.index(own[0]))
            both = replace(first, roles=first.roles | source.roles, splits=splits)
            photos[source.picture.digest] = both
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


def _find(
    place: Data | Source | None, listed: set[str] | None, workspace: Workspace
) -> Iterator[Source | LeftOut]:
    if isinstance(place, Source):
        yield place
        return
    collection, tree, damaged = open_collection(place, workspace)
    yield from damaged
    photos = [path for path in tree if path.suffix.lower() in PHOTO_SUFFIXES]
    photos = [path for path in photos if listed is None or path.stem in listed]
    if not photos:
        wanted = "photos" if listed is None else "photos that the list names"
        advice = damaged[0].detail if damaged else "Name a folder or an archive."
        raise UnglassError(f"{place or collection} holds no {wanted}. {advice}")
    shots, layout = set(), _Layout(photos, _voc_splits(photos, tree) if listed is None else {})
    for path in sorted(photos, key=lambda path: path.suffix.lower() in RAW_SUFFIXES):
        tree[path].name, shot = str(PurePosixPath(collection, path)), path.with_suffix("")
        if not (roles := layout.roles(path)):
            continue
        if shot in shots:
            yield LeftOut(tree[path].name, "twin")
        else:
            name = str(PurePosixPath(collection, path.name))
            yield Source(tree[path], name, roles, layout.splits(path))
        shots.add(shot)


class _Layout:
    """What the names of a collection's folders say of its photos."""

    def __init__(self, photos: Sequence[PurePosixPath], splits: _Splits) -> None:
        self._splits, self._folders = splits, {path.parent for path in photos}
        self._devkits = {f.parent for f in self._folders if f.name == _VOC_PHOTOS}
        self._listed = {path.parent for path in splits}
        self._has_pools = any(map(self._is_pool, self._folders))

    def roles(self, path: PurePosixPath) -> frozenset[Role]:
        """Return none for a devkit's masks and unlisted photos, and for shots through glass."""
        folder = path.parent
        if self._is_pool(folder):
            return frozenset([_POOLS[folder.name]])
        if folder.name == _VOC_PHOTOS:
            is_usable = path in self._splits or folder not in self._listed
        elif self._beside(folder, Role.BLENDED, _CLEAN):
            # Those beside Zhang's pools are real pairs, and some of them are his test set.
            is_usable = folder.name == _CLEAN and not self._has_pools
        else:
            is_usable = folder.parent not in self._devkits or not folder.name
        return frozenset(_POOLS.values() if is_usable else ())

    def splits(self, path: PurePosixPath) -> Sequence[str]:
        """A photo that its collection holds out is never trained on."""
        own = split_in(path.parent.parts)
        return self._splits.get(path) or (SPLITS if own in (None, "train") else (str(own),))

    def _is_pool(self, folder: PurePosixPath) -> bool:
        has_both = folder.name in _POOLS and self._beside(folder, *_POOLS)
        return has_both and not self._beside(folder, Role.BLENDED)

    def _beside(self, folder: PurePosixPath, *names: str) -> bool:
        return all(folder.parent / name in self._folders for name in names)


def _voc_splits(photos: Sequence[PurePosixPath], tree: Tree) -> _Splits:
    """Return where each devkit's lists let its photos go."""
    splits: _Splits = {}
    for folder in {path.parent for path in photos if path.parent.name == _VOC_PHOTOS}:
        inside = {path.stem: path for path in photos if path.parent == folder}
        for name, own in _VOC_LISTS.items():
            if file := tree.get(folder.parent / f"ImageSets/Main/{name}.txt"):
                splits |= {inside[stem]: own for stem in _listed(file) & inside.keys()}
    if _VOC_LISTS["test"] in splits.values():
        return {path: own[:1] if own == _VOC_LISTS["val"] else own for path, own in splits.items()}
    return splits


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
