"""The one dataset writer."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..core.errors import UnglassError
from ..core.files import atomic_write, exclusive, sweep_partials
from ..core.parallel import parallel_map
from ..core.words import Role
from .built import read_shard
from .card import CARD, DATA_FILE, Card, Shards
from .contact import SHEET_SAMPLES, Cells, write_sheet
from .render import Config
from .rows import Rows
from .sample import Sample
from .shards import Entry, Row, Shard, read_entries, runs, write_shard
from .splits import SPLITS
from .summary import summarise

_SHEET_CANDIDATES = 1000


@dataclass(frozen=True)
class Written:
    path: Path
    splits: dict[str, int]
    shards_written: int
    shards_reused: int
    sheet: Path | None

    @property
    def count(self) -> int:
        return sum(self.splits.values())


def write_dataset(
    folder: Path,
    samples: Sequence[Sample],
    configs: Sequence[Config],
    workers: int | None = None,
) -> Written:
    """Write samples that have their splits."""
    ordered = sorted(samples, key=lambda sample: sample.id)
    shards = [
        Shard.of(config, split, run)
        for config in configs
        for split in SPLITS
        for run in runs([sample for sample in ordered if sample.split == split])
    ]
    kinds = sorted({sample.captured for sample in samples}, reverse=True)
    pictures = {
        config.name: "; for imported samples, ".join(dict.fromkeys(map(config.describe, kinds)))
        for config in configs
    }
    repeated = len(samples) - len({sample.pictures[Role.BLENDED].digest for sample in samples})
    warped = {
        config.name: ["captures" if kind else "others" for kind in kinds if config.steps(kind)[1]]
        for config in configs
    }
    facts = {"pictures": pictures, "warped": warped, "repeated": repeated, "made": False}
    return write_shards(folder, shards, workers, None, None, **facts)


def write_shards(
    folder: Path,
    shards: Sequence[Shard],
    workers: int | None,
    drawn: Mapping[str, Cells] | None = None,
    cluster: str | None = None,
    **facts: Any,
) -> Written:
    """Write the shards that are not there yet. The old dataset is whole until the card changes.

    `facts` are the fields of the summary that the stored rows do not tell. With `drawn`, which
    fills as the samples are made, the sheet shows the first ones and need not decode them.
    """
    paths: Shards = {}
    for shard in shards:
        paths.setdefault(shard.config.name, {}).setdefault(shard.split, []).append(shard.path)
    first = [shard for shard in shards if shard.config == shards[0].config]
    with holding(folder):
        old = Card.read(folder)  # This refuses a newer format before anything is written.
        if facts["made"]:
            require_made(folder)  # A build may have taken the name while the sources were read.
        absent = [shard for shard in shards if not read_entries(folder / shard.path)]
        # What is made has its pictures before they could be looked up, so it gains nothing here.
        replaced = set() if facts["made"] else set(old.files) - {shard.path for shard in shards}
        _pack(folder, absent, Rows([folder / path for path in replaced]), workers, cluster)
        stored = _stored(folder, first)
        head = list(islice(stored, _SHEET_CANDIDATES if drawn is None else SHEET_SAMPLES))
        sheet = write_sheet(folder, head, drawn or {}, workers) if "default" in paths else None
        facts |= summarise(chain(head, stored)) | {"sheet": sheet, "copy_of": None}
        switch_to(replace(Card.read(folder), shards=paths).summed_up(**facts), folder)
    counts = {name: split.count for name, split in facts["splits"].items()}
    return Written(
        folder, counts, len(absent), len(shards) - len(absent), folder / sheet if sheet else None
    )


def require_made(folder: Path) -> None:
    """Refuse a folder that holds any dataset but one of `synth`'s."""
    summary = Card.read(folder).summary
    if (folder / CARD).exists() and not (summary and summary.made):
        raise UnglassError(f"{folder} is a dataset that `synth` did not make. Choose another name.")


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other builds, pushes and pulls away from the dataset in `folder`."""
    busy = f"Another process is building, pushing or pulling {folder}. Wait for it to end."
    with exclusive(folder.with_name(f".{folder.name}.lock"), busy):
        sweep_partials(folder)
        yield


def switch_to(card: Card, folder: Path) -> None:
    """Make `card` the dataset's, and remove the data that it does not list."""
    card.write(folder)
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
    for stale in filter(DATA_FILE.fullmatch, present - set(card.files)):
        (folder / stale).unlink()


def _pack(
    folder: Path, shards: Sequence[Shard], make: Rows, workers: int | None, cluster: str | None
) -> None:
    # Not the shards themselves, whose members would all be sent to each of a cluster's workers.
    samples, configs = [shard.sample for shard in shards], [shard.config for shard in shards]

    def row(job: tuple[int, Any]) -> Row:
        number, member = job
        return make.row(samples[number](member), configs[number])

    jobs = ((number, member) for number, shard in enumerate(shards) for member in shard.members)
    total, landings = sum(len(shard.members) for shard in shards), []
    with (
        closing(parallel_map(row, jobs, workers, "Packing", total, cluster)) as rows,
        ThreadPoolExecutor(1) as disk,
    ):
        for shard in shards:
            with ExitStack() as writing:
                file = writing.enter_context(atomic_write(folder / shard.path))
                write_shard(file, islice(rows, len(shard.members)))
                # The next shard is packed while this one reaches the disk.
                landings.append(disk.submit(writing.pop_all().close))
        for landing in landings:  # Ctrl-C must find us here: a join that it cuts short is given up.
            landing.result()


def _stored(folder: Path, shards: Sequence[Shard]) -> Iterator[tuple[Sample, Entry]]:
    for shard in shards:
        path = folder / shard.path
        yield from zip(read_shard(path, shard.split), read_entries(path), strict=True)
