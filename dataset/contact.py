"""A dataset's contact sheet."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2

from ..core.arrays import RGB, size_of
from ..core.files import digest, write_bytes
from ..core.image import fit, resize
from ..core.parallel import parallel_map
from ..core.sheet import draw_sheet
from ..core.sphere import view
from ..core.words import Role
from .sample import Picture, Sample
from .shards import Entry

SHEET_SAMPLES = 8
Cells = list[tuple[str, RGB | None]]  # one sample's pictures, under their captions

_CELL_PX = 224


def write_sheet(
    folder: Path,
    stored: Sequence[tuple[Sample, Entry]],
    drawn: Mapping[str, Cells],
    workers: int | None,
) -> str:
    """Show a few scenes, which mostly stay the same as the dataset grows. Name the file.

    `drawn` has the cells of some samples already, by id.
    """
    firsts = {sample.scene: sample.id for sample, _ in reversed(stored)}
    shown = sorted(stored, key=lambda s: (firsts[s[0].scene] != s[0].id, digest(s[0].id.encode())))
    samples, entries = zip(*shown[:SHEET_SAMPLES], strict=True)
    name = f"sheet-{digest(str([entry.rendering for entry in entries]).encode())[:20]}.jpg"
    if not (folder / name).exists():
        rows = list(parallel_map(lambda s: drawn.get(s.id) or cells_of(s), samples, workers))
        cells = [cell for row in rows for cell in row]
        widths = [2 * _CELL_PX, *[_CELL_PX] * 3] if samples[0].pose else [_CELL_PX] * 6
        height = max(len(image) for _, image in cells if image is not None)
        write_bytes(folder / name, draw_sheet(cells, widths, height))
    return name


def cells_of(sample: Sample) -> Cells:
    """Of a panorama, show the whole sphere and what one sees when facing the glass."""
    length = 4 * _CELL_PX if sample.pose else _CELL_PX
    images = {role: _small(picture, length) for role, picture in sample.pictures.items()}
    if not sample.pose:
        return [(role, images.get(role)) for role in Role]
    views = {role: view(image, *sample.pose, size=_CELL_PX) for role, image in images.items()}
    whole = "blended, glass at yaw {:.0f}°, pitch {:.0f}°".format(*sample.pose)
    return [
        (whole, resize(images[Role.BLENDED], (2 * _CELL_PX, _CELL_PX))),
        *((f"{role}, facing the glass", views.get(role)) for role in Role),
    ]


def _small(picture: Picture, length: int) -> RGB:
    image = picture.open().pixels(length) if picture.decoded is None else picture.decoded
    # A whole factor is many times as quick as any other.
    step = max(1, max(image.shape) // length)
    image = cv2.resize(image, None, None, 1 / step, 1 / step, cv2.INTER_AREA)
    return resize(image, fit(size_of(image), length))
