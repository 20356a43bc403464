"""Which of a user's files are panoramas, which are depth maps, and which belong together."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from ...core.depth import holds_distances
from ...core.errors import UnglassError
from ...core.hdr import HDR_SUFFIXES
from ...core.image import PHOTO_SUFFIXES, Photo
from ...dataset.made import read_sources
from ...dataset.sample import Picture
from ...dataset.tree import file_picture, tidy_path
from ...dataset.workspace import Workspace

_MAP_SUFFIXES = {".exr", ".png", ".tif", ".tiff"}
_DEPTH_WORDS = {"depth", "depths", "depthmap"}
_OTHER_RENDERS = {"albedo", "normal", "semantic", "instance"}  # beside Structured3D's panoramas
_ROLE_WORDS = _DEPTH_WORDS | {
    *("rgb", "color", "colour", "image", "images", "panorama", "panoramas"),
    *("rawlight", "warmlight", "coldlight"),  # Structured3D lights each room in three ways.
}


@dataclass(frozen=True)
class File:
    picture: Picture
    listed: bool  # It was found in a folder, not named by the user.

    def __str__(self) -> str:
        return self.picture.origin

    @property
    def name(self) -> str:
        """What is published of its path."""
        return PurePath(self.picture.name).name

    def open(self) -> Photo:
        return Photo(str(self), self.picture.open().data)

    def is_depth_map(self) -> bool:
        """Go by its name, and by its content too unless the user picked it out."""
        name = PurePath(self.name)
        if name.suffix.lower() not in _MAP_SUFFIXES:
            return False
        words = _words(name.stem)
        named = bool(_DEPTH_WORDS & {*words[:1], *words[-1:]})
        return named or (self.listed and holds_distances(self.open()))


def list_files(path: Path, workspace: Workspace) -> list[File]:
    """Return the file at `path`, or the pictures in that folder, zip or tar."""
    if not path.exists():
        raise UnglassError(f"There is no file or folder {path}. Check the path.")
    if not (path.is_dir() or path.suffix.lower() in (".zip", ".tar")):
        return [File(file_picture(path), listed=False)]
    suffixes = PHOTO_SUFFIXES | HDR_SUFFIXES
    tree = read_sources(path, workspace)
    names = (n for n in tree if n.suffix.lower() in suffixes and n.stem not in _OTHER_RENDERS)
    return [File(tree[name], listed=True) for name in names]


def without_copies(files: Collection[File]) -> tuple[list[File], list[str]]:
    """Return the distinct files by digest, and the others. The order given decides nothing."""
    by_name = sorted(files, key=lambda file: file.name, reverse=True)
    firsts = {file.picture.digest: file for file in by_name}
    copies = [str(file) for file in files if firsts[file.picture.digest] is not file]
    return [firsts[digest] for digest in sorted(firsts)], copies


def match_maps(panoramas: Sequence[File], files: Sequence[File]) -> list[list[File]]:
    """Return for each panorama those of `files` that are named as its depth map would be."""
    if files and not files[0].listed:
        if len(panoramas) > 1:
            raise UnglassError(
                f"{files[0]} is one depth map, for {len(panoramas):,} panoramas. "
                "Give a folder with a map for each."
            )
        return [list(files)]
    maps = defaultdict(list)
    for file in files:
        maps[_key(file.picture.name)].append(file)
    keys = (_key(str(Path(str(panorama)).absolute())) for panorama in panoramas)
    # The maps' folders count too, so that a/1.png is never taken for the map of b/1.jpg.
    return [next((maps[key[n:]] for n in range(len(key)) if key[n:] in maps), []) for key in keys]


def the_map(panorama: File, candidates: Iterable[File]) -> File:
    """Return the one depth map among the files that `match_maps` gave."""
    others = [file for file in candidates if file.picture.digest != panorama.picture.digest]
    maps = [file for file in others if not file.listed or holds_distances(file.open())]
    maps = maps or [file for file in others if file.is_depth_map()]  # to be refused, with a cause
    if len(maps) > 1:
        raise UnglassError(f"Both {maps[0]} and {maps[1]} fit {panorama}. Keep one depth map.")
    if not maps:
        raise UnglassError(
            f"{panorama} has no depth map in --depth. Name the map as the panorama, as in "
            "hall.png or hall_depth.exr for hall.jpg or hall_rgb.png."
        )
    return maps[0]


def _key(name: str) -> tuple[str, ...]:
    """Return a path's folders and stem, without the words that only say which role a file has."""
    path = tidy_path(name)
    *folders, stem = (
        " ".join(word for word in _words(part) if word not in _ROLE_WORDS)
        for part in (*path.parent.parts, path.stem)
    )
    return *filter(None, folders), stem


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
