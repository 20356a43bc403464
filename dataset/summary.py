"""What a dataset's card says of its samples."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean, median
from typing import Any

import msgspec

from .sample import Sample
from .schema import FORMAT_VERSION
from .shards import Entry

_MAX_ROWS = 100
_HEADINGS: dict[str, Callable[[Sample], Iterable[str | None]]] = {
    "splits": lambda sample: [sample.split],
    "sources": lambda sample: [sample.metadata.source],
    "subsets": lambda sample: [sample.metadata.subset],
    "locations": lambda sample: [sample.metadata.location],
    "cameras": lambda sample: [sample.report.camera],
    "reflection_kinds": lambda sample: [sample.metadata.reflection_kind],
    "findings": lambda sample: sorted({finding.code for finding in sample.report.findings}),
}


class Split(msgspec.Struct, frozen=True):
    count: int
    psnr: float | None = None  # of doing nothing, in the `default` config
    ssim: float | None = None


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """It is kept in the card's header, so that the card can be written again without the data."""

    format_version: int = FORMAT_VERSION
    repo: str | None = None  # where it was pushed or pulled last
    year: int | None = None  # of its first push there
    copy_of: str | None = None  # the repository that it was pulled from, if that is another
    sheet: str | None = None
    scenes: int = 0
    simulated: bool = False
    captured: bool = False
    made: bool = False  # by `synth`, whose samples need no audit
    panoramas: bool = False
    pictures: dict[str, str] = {}  # how each config holds them
    warped: dict[str, list[str]] = {}  # by config: whose T is laid over I, of captures and others
    splits: dict[str, Split] = {}
    counts: dict[str, dict[str, dict[str, int]]] = {}  # by heading, value and split
    failed: int = 0
    accepted: int = 0
    repeated: int = 0
    leaked_scenes: int = 0
    median_shift_px: float | None = None


def summarise(stored: Iterable[tuple[Sample, Entry]]) -> dict[str, Any]:
    """Return the fields of a `Summary` that a config's rows tell, without holding the rows."""
    labels: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # by split
    scores: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))  # PSNR, SSIM, PSNR…
    flags, places, shifts = Counter[str](), set(), []
    for sample, entry in stored:
        split, metadata = str(sample.split), sample.metadata
        for label in _labels(sample):
            labels[label][split] += 1
        scores[split].extend(entry.scores or ())
        flags["simulated"] += metadata.simulated
        flags["accepted"] += metadata.accepted
        flags["panoramas"] += bool(sample.pose)
        flags["failed"] += not sample.report.ok
        places.add((sample.scene, split))
        shifts += [sample.report.shift_px] if sample.report.shift_px is not None else []
    counts: dict[str, dict[str, dict[str, int]]] = {}
    for (heading, value), tally in sorted(labels.items(), key=lambda item: -item[1].total()):
        if heading != "splits" and len(counts.setdefault(heading, {})) < _MAX_ROWS:
            counts[heading][value] = {split: tally[split] for split in scores}
    return {
        "scenes": len({scene for scene, _ in places}),
        "simulated": bool(flags["simulated"]),
        "captured": ("sources", "capture") in labels,
        "panoramas": bool(flags["panoramas"]),
        "splits": {name: _scored(labels["splits", name][name], scores[name]) for name in scores},
        "counts": counts,
        "failed": flags["failed"],
        "accepted": flags["accepted"],
        "leaked_scenes": _leaked(places),
        "median_shift_px": round(median(shifts), 2) if shifts else None,
    }


def tallies(samples: Sequence[Sample]) -> dict[str, dict[str, int]]:
    """Count the samples by each thing that people ask about first, where it is known."""
    counts = Counter(label for sample in samples for label in _labels(sample)).most_common()
    return {
        heading: {value: count for (under, value), count in counts if under == heading}
        for heading in _HEADINGS
    }


def leaked_scenes(samples: Sequence[Sample]) -> int:
    """Count the scenes that are in more than one split."""
    return _leaked({(sample.scene, str(sample.split)) for sample in samples})


def _leaked(places: set[tuple[str, str]]) -> int:
    return sum(count > 1 for count in Counter(scene for scene, _ in places).values())


def _labels(sample: Sample) -> Iterator[tuple[str, str]]:
    for heading, values in _HEADINGS.items():
        yield from ((heading, str(value)) for value in values(sample) if value)


def _scored(count: int, scores: Sequence[float]) -> Split:
    return Split(count, *(round(fmean(scores[first::2]), 4) for first in (0, 1) if scores))
