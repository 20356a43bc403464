"""Pairs that were decoded, reduced and aligned once, in files that are mapped into memory.

A file is its pictures, their list, and the list's length. All processes and later runs share it.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from ...core.arrays import RGB, Array, Size
from ...core.errors import UnreadableImageError
from ...core.files import atomic_write, digest, exclusive, sweep_partials
from ...core.geometry import rescale
from ...core.image import Photo, encode_png
from ...core.parallel import parallel_map
from ...core.scenes import FEATURE, Signature, signature
from ...core.sphere import view
from ...core.words import Role
from ...dataset.render import Config
from ...dataset.sample import Sample
from ...dataset.scenes import signature_of
from ...dataset.workspace import Workspace
from ..seen import source_photos
from .sources import Stored

FILE_SAMPLES = 2_000  # Up to so many are all stored decoded, which takes at most 7 GB.
_PANORAMA_PX = 4096
_MAX_STRETCH = 0.02


class _Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    fault: str | None = None
    size: Size = (0, 0)
    is_decoded: bool = False
    digest: str = ""  # of T's own file
    cuts: tuple[int, ...] = ()  # where its signature, I and T begin, and where T ends


@dataclass(frozen=True, slots=True)
class Cached:
    """One sample. It holds no pixels: the system pages them in and out."""

    id: str
    scene: str
    split: str | None
    photos: tuple[str, ...]  # the digests of those that it was blended from
    is_real: bool
    entry: _Entry
    file: Array

    @property
    def signature(self) -> Signature:
        return self._part(0).view(FEATURE)

    def pictures(self) -> tuple[RGB, RGB]:
        """Return I and T, which are not to be written to."""
        blended, transmission = (
            part.reshape(*self.entry.size[::-1], 3)
            if self.entry.is_decoded
            else Photo(self.id, part.tobytes()).pixels()
            for part in (self._part(1), self._part(2))
        )
        return blended, transmission

    def _part(self, index: int) -> Array:
        return self.file[self.entry.cuts[index] : self.entry.cuts[index + 1]]


def read_cached(
    stored: Stored, max_px: int, workspace: Workspace, workers: int | None
) -> Iterator[Cached]:
    """Yield the samples in order, and first fill the files that are not there yet."""
    key = version("unglass"), stored.fingerprint, stored.stamp, max_px
    folder = workspace.cache / "pairs" / digest(repr(key).encode())
    prepare = partial(_prepare, max_px, len(stored.samples) <= FILE_SAMPLES, workspace)
    for start in range(0, len(stored.samples), FILE_SAMPLES):
        samples, path = stored.samples[start : start + FILE_SAMPLES], folder / str(start)
        if not _read(path):
            with exclusive(folder / "lock", "", wait_s=-1):  # The other ranks wait here.
                sweep_partials(folder)
                if not _read(path):
                    _write(path, parallel_map(prepare, samples, workers, "Preparing"))
        file = np.asarray(np.memmap(path, mode="r"))
        for sample, entry in zip(samples, _read(path), strict=True):
            # Many blends share a photo, and so can share its digest.
            photos = tuple(map(sys.intern, source_photos(sample.metadata.synthesis).values()))
            is_real = not sample.metadata.synthesis
            yield Cached(sample.id, sample.scene, sample.split, photos, is_real, entry, file)


def _read(path: Path) -> list[_Entry]:
    """Return none unless the file is there to its end. A copy may have been cut short."""
    try:
        file = np.memmap(path, mode="r")
        length = int.from_bytes(file[-8:].tobytes())
        return msgspec.msgpack.decode(file[-8 - length : -8].data, type=list[_Entry])
    except (FileNotFoundError, ValueError, msgspec.MsgspecError):
        return []


def _write(path: Path, prepared: Iterator[tuple[_Entry, Sequence[bytes]]]) -> None:
    with atomic_write(path) as file:
        entries = []
        for entry, parts in prepared:
            cuts = np.cumsum([file.tell(), *map(file.write, parts)])
            entries.append(msgspec.structs.replace(entry, cuts=tuple(cuts.tolist())))
        file.write(file.write(msgspec.msgpack.encode(entries)).to_bytes(8))


def _prepare(
    max_px: int, has_room: bool, workspace: Workspace, sample: Sample
) -> tuple[_Entry, Sequence[bytes]]:
    """A large set's pair stays compressed, unless decoding makes it no larger than its files."""
    if len(sample.pictures) < 2:
        return _Entry("incomplete"), ()
    if sample.metadata.projection == "equirect" and not sample.pose:
        return _Entry("unposed"), ()
    try:
        if not (files := _in_line(sample, max_px)):
            return _Entry("mismatched"), ()
        images = [Photo(sample.id, file).pixels() for file in files]
    except UnreadableImageError:
        return _Entry("unreadable"), ()
    if source_photos(sample.metadata.synthesis):
        corners = b""
    else:
        corners = (
            signature_of(sample.view, workspace) if sample.pose else signature(images[1])
        ).tobytes()
    decoded = has_room or 2 * images[0].nbytes <= sum(p.size for p in sample.pictures.values())
    height, width = images[0].shape[:2]
    entry = _Entry(None, (width, height), decoded, sample.pictures[Role.TRANSMISSION].digest)
    return entry, [corners, *([image.tobytes() for image in images] if decoded else files)]


def _in_line(sample: Sample, max_px: int) -> list[bytes] | None:
    """Return I and T as files of one size, or None if their shapes differ."""
    photos, report = sample.photos().values(), sample.report
    if sample.pose:
        views = (view(photo.pixels(_PANORAMA_PX), *sample.pose) for photo in photos)
        return [encode_png(image) for image in views]
    size, other = (photo.header.size for photo in photos)
    upright = other[:: -1 if report.turns.get(Role.TRANSMISSION, 0) % 2 else 1]
    if abs(size[0] * upright[1] / (size[1] * upright[0]) - 1) > _MAX_STRETCH:
        return None
    if report.matrix and report.width_px and report.height_px:  # A build may have reduced it.
        matrix = rescale(np.array(report.matrix), (report.width_px, report.height_px), size)
        sample = replace(sample, report=msgspec.structs.replace(report, matrix=matrix.tolist()))
    align = bool(report.matrix or report.turns) or size != other
    return list(Config(max_size=max_px, align=align).render(sample).values())
