"""The one dataset writer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..core.files import atomic_write, exclusive, sweep_partials
from ..core.parallel import parallel_map
from .card import Card
from .render import Config
from .sample import Sample
from .schema import to_row
from .shards import SHARD_PATTERN, Shard, is_whole, runs, write_shard
from .splits import SPLITS


@dataclass(frozen=True)
class Written:
    path: Path
    splits: dict[str, int]
    shards_written: int
    shards_reused: int

    @property
    def count(self) -> int:
        return sum(self.splits.values())


def write_dataset(
    folder: Path,
    samples: Sequence[Sample],
    configs: Sequence[Config],
    workers: int | None = None,
) -> Written:
    """Write samples that have their splits. The old dataset is whole until the card changes."""
    ordered = sorted(samples, key=lambda sample: sample.id)
    splits = {split: [sample for sample in ordered if sample.split == split] for split in SPLITS}
    shards = [
        Shard(config, split, run)
        for config in configs
        for split, members in splits.items()
        for run in runs(members)
    ]
    busy = f"{folder} is being built by another process. Wait for it to end."
    with exclusive(folder.with_name(f".{folder.name}.lock"), busy):
        Card.read(folder)  # Refuse a newer format before anything is written.
        sweep_partials(folder)
        absent = [shard for shard in shards if not is_whole(folder / shard.path)]
        _write_shards(folder, absent, workers)
        Card.read(folder).write(folder, shards)
        for stale in set(folder.glob(SHARD_PATTERN)) - {folder / shard.path for shard in shards}:
            stale.unlink()
    counts = {split: len(members) for split, members in splits.items() if members}
    return Written(folder, counts, len(absent), len(shards) - len(absent))


def _write_shards(folder: Path, shards: Sequence[Shard], workers: int | None) -> None:
    jobs = [(sample, shard.config) for shard in shards for sample in shard.samples]
    landings = []
    with (
        closing(parallel_map(_row, jobs, workers, "Packing")) as rows,
        ThreadPoolExecutor(1) as disk,
    ):
        for shard in shards:
            with ExitStack() as writing:
                file = writing.enter_context(atomic_write(folder / shard.path))
                write_shard(file, islice(rows, len(shard.samples)))
                # The next shard is packed while this one reaches the disk.
                landings.append(disk.submit(writing.pop_all().close))
    for landing in landings:
        landing.result()


def _row(job: tuple[Sample, Config]) -> dict[str, Any]:
    sample, config = job
    return to_row(sample, config.render(sample))
