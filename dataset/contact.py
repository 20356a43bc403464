"""A dataset's contact sheet."""

from collections.abc import Sequence
from pathlib import Path

from ..core.arrays import RGB
from ..core.files import digest, write_bytes
from ..core.parallel import parallel_map
from ..core.sheet import draw_sheet
from ..core.sphere import view
from ..core.words import Role
from .sample import Sample
from .shards import Entry

_SAMPLES, _CELL_PX = 8, 224


def write_sheet(folder: Path, stored: Sequence[tuple[Sample, Entry]], workers: int | None) -> str:
    """Show a few scenes, which mostly stay the same as the dataset grows. Name the file."""
    firsts = {sample.scene: sample.id for sample, _ in reversed(stored)}
    shown = sorted(stored, key=lambda s: (firsts[s[0].scene] != s[0].id, digest(s[0].id.encode())))
    samples, entries = zip(*shown[:_SAMPLES], strict=True)
    name = f"sheet-{digest(str([entry.rendering for entry in entries]).encode())[:20]}.jpg"
    if not (folder / name).exists():
        posed = all(sample.pose for sample in samples)
        rows = list(parallel_map(_panorama if posed else _flat, samples, workers))
        cells = [cell for row in rows for cell in row]
        widths = [2 * _CELL_PX, *[_CELL_PX] * 3] if posed else [_CELL_PX] * 6
        height = max(len(image) for _, image in cells if image is not None)
        write_bytes(folder / name, draw_sheet(cells, widths, height))
    return name


def _flat(sample: Sample) -> list[tuple[str, RGB | None]]:
    photos = sample.photos()
    return [(role, photos[role].pixels(_CELL_PX) if role in photos else None) for role in Role]


def _panorama(sample: Sample) -> list[tuple[str, RGB | None]]:
    """Show the whole sphere, and what one sees when facing the glass."""
    assert sample.pose
    spheres = {role: photo.pixels(4 * _CELL_PX) for role, photo in sample.photos().items()}
    views = {role: view(sphere, *sample.pose, size=_CELL_PX) for role, sphere in spheres.items()}
    whole = "blended, glass at yaw {:.0f}°, pitch {:.0f}°".format(*sample.pose)
    return [
        (whole, spheres[Role.BLENDED][::2, ::2]),
        *((f"{role}, facing the glass", views.get(role)) for role in Role),
    ]
