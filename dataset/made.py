"""Datasets whose samples are made as they are written, so that only a few are ever in memory."""

from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import UnglassError
from ..core.report import Report
from ..core.words import Role
from .card import Card
from .render import Config, Scores
from .sample import Metadata, Picture, Sample
from .shards import Shard
from .splits import SPLITS
from .writer import Written, write_shards

MAX_COUNT = 9_999_999  # An id has seven digits.
_BLOCK_BYTES = 300_000_000


@dataclass(frozen=True)
class _AsMade(Config):
    def render(self, sample: Sample) -> dict[Role, bytes]:
        return {role: picture.read() for role, picture in sample.pictures.items()}

    def scores(self, sample: Sample, images: Mapping[Role, bytes]) -> Scores | None:
        psnr, ssim = sample.report.psnr, sample.report.ssim
        return None if psnr is None or ssim is None else (psnr, ssim)


def made_sample(
    id: str,
    files: Mapping[Role, bytes],
    metadata: Metadata,
    report: Report,
    mask: bytes | None = None,
) -> Sample:
    """Return a sample of PNG or JPEG files that are stored as they are."""

    def held(name: str, data: bytes) -> Picture:
        return Picture(name, id, lambda: data)

    pictures = {role: held(role, data) for role, data in files.items()}
    return Sample(id, pictures, metadata, report, mask=held("mask", mask) if mask else None)


def write_made(
    folder: Path,
    key: object,
    count: int,
    split_of: Callable[[int], str],
    make: Callable[[int], Sample],
    sample_bytes: int,
    workers: int | None = None,
) -> Written:
    """Write `make(0)` to `make(count - 1)`. `key` is all that decides them, so shards are reused.

    `sample_bytes` is a rough size, by which the shards are cut.
    """
    if not 0 < count <= MAX_COUNT:
        raise UnglassError(f"Cannot make {count:,} samples. Ask for 1 to {MAX_COUNT:,}.")
    if (old := Card.read(folder).summary) and not old.made:
        raise UnglassError(f"{folder} is a dataset that `synth` did not make. Choose another name.")
    step = max(1, _BLOCK_BYTES // sample_bytes)
    shards = []
    for start in range(0, count, step):
        members = {split: array("I") for split in SPLITS}  # A list would take nine times the room.
        for index in range(count)[start : start + step]:
            members[split_of(index)].append(index)
        shards += [
            Shard(_AsMade(), split, [key, folder.name, start, len(indices)], indices, make)
            for split, indices in members.items()
            if indices
        ]
    shards.sort(key=lambda shard: SPLITS.index(shard.split))
    pictures = {"default": "as they were made, with no loss"}
    return write_shards(folder, shards, workers, pictures=pictures, made=True, repeated=0)
