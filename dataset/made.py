"""Datasets whose samples are made as they are written, so that only a few are ever in memory."""

from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..core.arrays import RGB, Array, Gray
from ..core.errors import UnglassError
from ..core.home import AtHome
from ..core.report import Report
from ..core.words import Role
from .card import CARD, Card
from .contact import SHEET_SAMPLES, Cells, cells_of
from .render import Config, Scores
from .sample import Metadata, Picture, Sample
from .schema import MASK
from .shards import Shard
from .splits import SPLITS
from .tree import Tree, read_tree
from .workspace import Workspace
from .writer import Written, require_made, write_shards

MAX_COUNT = 9_999_999  # An id has seven digits.
_BLOCK_BYTES = 300_000_000


@dataclass(frozen=True)
class _AsMade(Config):
    def render(self, sample: Sample) -> dict[Role, bytes]:
        return {role: picture.read() for role, picture in sample.pictures.items()}

    def mask(self, sample: Sample) -> bytes | None:
        return sample.mask.read() if sample.mask else None

    def scores(self, sample: Sample, images: Mapping[Role, bytes]) -> Scores | None:
        psnr, ssim = sample.report.psnr, sample.report.ssim
        return None if psnr is None or ssim is None else (psnr, ssim)


def made_folder(name: str, workspace: Workspace) -> Path:
    """Return the folder for the dataset `name`, unless another kind of dataset is there."""
    folder = workspace.dataset(name)
    require_made(folder)
    return folder


def read_sources(root: Path, workspace: Workspace) -> Tree:
    """List the files below `root` but unglass's own, lest a dataset be made from itself."""
    tree, top = read_tree(root), root.resolve()
    folders = [top / p.parent for p in tree if p.name == CARD and Card.marks(top / p.parent)]
    folders += [workspace.datasets, workspace.cache, workspace.runs, workspace.captures]
    ours = [f.relative_to(top).parts for f in map(Path.resolve, folders) if top in f.parents]
    return {p: file for p, file in tree.items() if not any(p.parts[: len(o)] == o for o in ours)}


def made_sample(
    id: str,
    images: Mapping[Role, RGB],
    encode: Callable[[Array], bytes],
    metadata: Metadata,
    report: Report,
    mask: Gray | None = None,
) -> Sample:
    """Return a sample whose pictures are stored as `encode` gives them, in PNG or JPEG."""

    def held(name: str, image: Array) -> Picture:
        data = encode(image)
        return Picture(name, id, lambda: data, decoded=image)

    pictures = {role: held(role, image) for role, image in images.items()}
    return Sample(id, pictures, metadata, report, mask=None if mask is None else held(MASK, mask))


def write_made(
    folder: Path,
    key: object,
    count: int,
    split_of: Callable[[int], str],
    make: Callable[[int], Sample],
    sample_bytes: int,
    workers: int | None = None,
    cluster: str | None = None,
) -> Written:
    """Write `make(0)` to `make(count - 1)`. `key` is all that decides them, so shards are reused.

    `sample_bytes` is a rough size, by which the shards are cut.
    """
    if not 0 < count <= MAX_COUNT:
        raise UnglassError(f"Cannot make {count:,} samples. Ask for 1 to {MAX_COUNT:,}.")
    drawn: dict[str, Cells] = {}
    keep = AtHome(drawn.setdefault)

    def make_and_draw(index: int) -> Sample:
        sample = make(index)
        if index in shown:
            keep(sample.id, cells_of(sample))
        return sample

    step = max(1, _BLOCK_BYTES // sample_bytes)
    shards = []
    for start in range(0, count, step):
        members = {split: array("I") for split in SPLITS}  # A list would take nine times the room.
        for index in range(count)[start : start + step]:
            members[split_of(index)].append(index)
        shards += [
            Shard(_AsMade(), split, [key, folder.name, start, len(indices)], indices, make_and_draw)
            for split, indices in members.items()
            if indices
        ]
    shards.sort(key=lambda shard: SPLITS.index(shard.split))
    shown = set(islice((index for shard in shards for index in shard.members), SHEET_SAMPLES))
    pictures = {"default": "as they were made, with no loss"}
    facts = {"pictures": pictures, "made": True, "repeated": 0}
    return write_shards(folder, shards, workers, drawn, cluster, **facts)
