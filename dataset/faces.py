"""The samples that seem to show a face: a reflection often holds the photographer's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import msgspec

from ..core.arrays import RGB
from ..core.faces import Box, find_faces
from ..core.files import cached, safe_name, write_bytes
from ..core.parallel import parallel_map
from ..core.sheet import draw_sheet
from ..core.words import Role
from .built import read_shard
from .parquet import ParquetReader
from .sample import Sample
from .workspace import Workspace

_PICTURE_PX = 800
_CELL, _COLUMNS, _PER_SHEET = (128, 128), 10, 100
_Found = list[tuple[Role, Box]]


@dataclass(frozen=True)
class Faces:
    samples: dict[str, list[Role]] = field(default_factory=dict)  # in the order of the sheets
    sheets: list[Path] = field(default_factory=list)


def screen(
    folder: Path, samples: Mapping[str, Sequence[str]], workspace: Workspace, workers: int | None
) -> Faces:
    """Search samples, given as `id/version` by shard, and draw what is found for a person."""
    reader = ParquetReader(groups=len(Role))
    shard = lru_cache(4)(lambda path: {s.id: s for s in read_shard(folder / path, None, reader)})

    def search(job: tuple[str, str]) -> _Found:
        id, _, version = job[1].rpartition("/")
        place = workspace.cache / "faces" / safe_name(version)
        data = cached(place, lambda: msgspec.json.encode(_find(shard(job[0])[id])))
        return msgspec.json.decode(data, type=_Found)

    jobs = [(path, sample) for path, members in samples.items() for sample in members]
    results = zip(jobs, parallel_map(search, jobs, workers, "Looking for faces"), strict=True)
    found = [(path, key.rpartition("/")[0], boxes) for (path, key), boxes in results if boxes]
    crops = [(n, path, id, *box) for n, (path, id, boxes) in enumerate(found, 1) for box in boxes]
    sheets: list[Path] = []
    for start in range(0, len(crops), _PER_SHEET):
        cells = [
            (f"{number}: {role}", _crop(shard(path)[id], role, box))
            for number, path, id, role, box in crops[start : start + _PER_SHEET]
        ]
        sheets.append(workspace.cache / f"faces-{folder.name}-{len(sheets) + 1}.jpg")
        write_bytes(sheets[-1], draw_sheet(cells, [_CELL[0]] * _COLUMNS, _CELL[1]))
    return Faces({id: list(dict(boxes)) for _, id, boxes in found}, sheets)


def _find(sample: Sample) -> _Found:
    return [
        (role, box)
        for role, photo in sample.photos().items()
        for box in find_faces(photo.pixels(_PICTURE_PX))
    ]


def _crop(sample: Sample, role: Role, box: Box) -> RGB:
    image = sample.pictures[role].open().pixels(_PICTURE_PX)
    x, y, side = (round(share * max(image.shape[:2])) for share in box)
    return image[max(0, y - side) : y + side + 1, max(0, x - side) : x + side + 1].copy()
