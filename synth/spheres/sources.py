"""The scenes that samples are made of: checked at once, and read when they are needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.depth import place_depth, read_depth, unit_of
from ...core.errors import UnglassError
from ...core.files import digest
from ...core.panorama import Panorama, Placement, locate, read_panorama
from ...core.parallel import parallel_map
from ...core.words import DepthUnit
from .depths import DepthMap, Wall
from .files import File, list_files, match_maps, the_map
from .glass import Scene
from .rooms import ROOMS, WIDTH_PX, render_room


@dataclass(frozen=True)
class Source:
    facts: dict[str, str]  # what identifies it and its depth map. All of it is published.
    placement: Placement
    load: Callable[[], Scene]

    @property
    def digest(self) -> str:
        return self.facts["digest"]


@dataclass(frozen=True)
class Found:
    sources: list[Source]
    copies: Sequence[str] = ()  # files that repeat another
    depth_maps: Sequence[str] = ()  # files among the panoramas that are none


def builtin_sources(wall: Wall | None, max_size: int | None) -> Found:
    """Return the built-in rooms, with their own depth unless `wall` is given."""
    width = min(max_size or WIDTH_PX, WIDTH_PX)
    placement = Placement((width, width // 2), (width, width // 2))

    def source(number: int) -> Source:
        name = f"built-in room {number}"

        def load() -> Scene:
            light, metres = render_room(number, width)
            return Scene(name, Panorama.of_light(light, placement), wall or DepthMap(metres))

        return Source({"name": name, "digest": digest(name.encode())}, placement, load)

    return Found([source(number) for number in range(ROOMS)])


def find_sources(
    paths: Sequence[Path],
    depth: Wall | Path,
    unit: DepthUnit | None = None,
    max_size: int | None = None,
    workers: int | None = None,
) -> Found:
    """Return the panoramas at `paths`, by digest. `depth` is a wall, a map or a folder of maps."""

    def place(file: File) -> Placement | None:
        is_map = file.is_depth_map() or Path(str(file)) == depth
        return None if is_map else locate(file.open(), max_size)

    listed = [file for path in paths for file in list_files(path)]
    placements = dict(zip(listed, parallel_map(place, listed, workers, "Reading"), strict=True))
    placed = {file: placement for file, placement in placements.items() if placement}
    if not placed:
        raise UnglassError(
            f"There is no panorama in {', '.join(map(str, paths))}"
            f"{', only depth maps' if listed else ''}. Give JPEG, PNG, HDR or EXR files."
        )
    # Of a file and its copies, the first by name counts, however the user listed them.
    by_name = sorted(placed, key=lambda file: file.name, reverse=True)
    unique = {file.picture.digest: file for file in by_name}
    files = [unique[key] for key in sorted(unique)]
    if isinstance(depth, Path):
        maps = _find_maps({file: placed[file] for file in files}, depth, unit, workers)
        sources = [_mapped(file, placed[file], max_size, *maps[file]) for file in files]
    else:
        sources = [_source(file, placed[file], max_size, {}, lambda: depth) for file in files]
    copies = [str(file) for file in placed if unique[file.picture.digest] is not file]
    return Found(sources, copies, [str(file) for file in listed if file not in placed])


def _find_maps(
    panoramas: dict[File, Placement], path: Path, given: DepthUnit | None, workers: int | None
) -> dict[File, tuple[File, DepthUnit | None]]:
    def find(job: tuple[File, list[File]]) -> tuple[File, DepthUnit | None]:
        file = the_map(*job)
        place_depth(photo := file.open(), panoramas[job[0]])
        return file, unit_of(photo, given)

    jobs = list(zip(panoramas, match_maps(list(panoramas), path), strict=True))
    maps = list(parallel_map(find, jobs, workers, "Reading depth"))
    # A Stanford map with no hole in it looks like one in millimetres.
    examples = {unit: file for file, unit in maps if unit}
    if len(examples) > 1:
        raise UnglassError(
            f"{examples[DepthUnit.MILLIMETRE]} seems to be in millimetres, and "
            f"{examples[DepthUnit.STANFORD]} in 1/512 m. If they are alike, say which with "
            "--depth-unit mm or --depth-unit 1/512. If not, make a dataset of each kind."
        )
    return dict(zip(panoramas, maps, strict=True))


def _mapped(
    file: File, placement: Placement, max_size: int | None, map: File, unit: DepthUnit | None
) -> Source:
    facts = {"depth_name": map.name, "depth_digest": map.picture.digest, "depth_unit": unit or "m"}
    return _source(
        file, placement, max_size, facts, lambda: DepthMap(read_depth(map.open(), placement, unit))
    )


def _source(
    file: File,
    placement: Placement,
    max_size: int | None,
    facts: dict[str, str],
    depth: Callable[[], DepthMap | Wall],
) -> Source:
    return Source(
        {"name": file.name, "digest": file.picture.digest} | facts,
        placement,
        lambda: Scene(str(file), read_panorama(file.open(), max_size), depth()),
    )
