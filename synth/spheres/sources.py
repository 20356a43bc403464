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
from ...dataset.workspace import Workspace
from .depths import DepthMap, Wall
from .files import File, list_files, match_maps, the_map, without_copies
from .glass import Scene
from .options import DEFAULT_DEPTH_M
from .rooms import ROOMS, WIDTH_PX, render_room


@dataclass(frozen=True)
class Source:
    facts: dict[str, str]  # what identifies it and its depth map. All of it is published.
    placement: Placement
    load: Callable[[], Scene]

    @property
    def scene(self) -> str:
        """Panoramas that share a depth map show one room, in different lights."""
        return self.facts.get("depth_digest", self.facts["digest"])


@dataclass(frozen=True)
class Found:
    sources: list[Source]
    copies: Sequence[str] = ()  # files that repeat another
    unused_maps: Sequence[str] = ()
    depth_unit: DepthUnit | None = None


def find_sources(
    paths: Sequence[Path],
    workspace: Workspace,
    depth: Wall | Path | None = None,
    unit: DepthUnit | None = None,
    max_size: int | None = None,
    workers: int | None = None,
) -> Found:
    """Return the panoramas at `paths`, by digest. `depth` is a wall, a map or a folder of maps."""

    def place(file: File) -> Placement | None:
        is_map = Path(str(file)) == depth or file.is_depth_map()
        return None if is_map else locate(file.open(), max_size)

    def source(file: File, facts: dict[str, str], behind: Callable[[], DepthMap | Wall]) -> Source:
        def load() -> Scene:
            return Scene(str(file), read_panorama(file.open(), max_size), behind())

        return Source(
            {"name": file.name, "digest": file.picture.digest} | facts, placed[file], load
        )

    if not paths:
        return _rooms(depth, max_size)
    listed = [file for path in paths for file in list_files(path, workspace)]
    placements = zip(listed, parallel_map(place, listed, workers, "Reading"), strict=True)
    placed = {file: placement for file, placement in placements if placement}
    if not placed:
        raise UnglassError(
            f"There is no panorama in {', '.join(map(str, paths))}"
            f"{', only depth maps' if listed else ''}. Give JPEG, PNG, HDR or EXR files."
        )
    files, copies = without_copies(placed)
    if not isinstance(depth, Path):
        walled = [source(file, {}, lambda: depth or DEFAULT_DEPTH_M) for file in files]
        return Found(walled, copies, [str(file) for file in listed if file not in placed])
    maps = _find_maps({f: placed[f] for f in files}, list_files(depth, workspace), unit, workers)
    mapped = [source(file, map.facts, map.load) for file, map in zip(files, maps, strict=True)]
    return Found(mapped, copies, depth_unit=next((map.unit for map in maps if map.unit), None))


def _rooms(wall: Wall | Path | None, max_size: int | None) -> Found:
    """Return the built-in rooms, with their own depth unless `wall` is given."""
    if isinstance(wall, Path):
        raise UnglassError(f"No panorama is given for the depth in {wall}. Name it first.")
    width = min(max_size or WIDTH_PX, WIDTH_PX)
    placement = Placement((width, width // 2), (width, width // 2))

    def source(number: int) -> Source:
        name = f"built-in-room-{number:02}"  # These hash to all three splits.

        def load() -> Scene:
            light, metres = render_room(number, width)
            return Scene(name, Panorama.of_light(light, placement), wall or DepthMap(metres))

        return Source({"name": name, "digest": digest(name.encode())}, placement, load)

    return Found([source(number) for number in range(ROOMS)])


@dataclass(frozen=True)
class _Map:
    file: File
    unit: DepthUnit | None
    picture: Placement

    @property
    def facts(self) -> dict[str, str]:
        name, content, unit = self.file.name, self.file.picture.digest, self.unit or "m"
        return {"depth_name": name, "depth_digest": content, "depth_unit": unit}

    def load(self) -> DepthMap:
        return DepthMap(read_depth(self.file.open(), self.picture, self.unit))


def _find_maps(
    panoramas: dict[File, Placement],
    files: list[File],
    given: DepthUnit | None,
    workers: int | None,
) -> list[_Map]:
    def find(job: tuple[File, list[File]]) -> _Map:
        file = the_map(*job)
        place_depth(photo := file.open(), panoramas[job[0]])
        return _Map(file, unit_of(photo, given), panoramas[job[0]])

    jobs = list(zip(panoramas, match_maps(list(panoramas), files), strict=True))
    maps = list(parallel_map(find, jobs, workers, "Reading depth"))
    # A Stanford map with no hole in it looks like one in millimetres.
    examples = {map.unit: map.file for map in maps if map.unit}
    if len(examples) > 1:
        raise UnglassError(
            f"{examples[DepthUnit.MILLIMETRE]} seems to be in millimetres, and "
            f"{examples[DepthUnit.STANFORD]} in 1/512 m. If they are alike, say which with "
            "--depth-unit mm or --depth-unit 1/512. If not, make a dataset of each kind."
        )
    return maps
