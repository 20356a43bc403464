"""`dataset build`: from captures and published sets to a dataset that `load_dataset` opens."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from ..core.errors import UnglassError
from ..core.parallel import parallel_map
from ..core.scenes import FEATURE, Signature
from ..core.spool import Spool
from ..core.words import Role, SplitBy
from .examine import recall
from .render import Config
from .resolve import Data, Source, resolve
from .sample import LeftOut, Sample
from .scenes import link_scenes, signature_of
from .splits import DEFAULT_SHARES, assign_splits, parse_shares
from .summary import leaked_scenes
from .workspace import Workspace
from .writer import Written, write_dataset


@dataclass(frozen=True)
class Built(Written):
    empty_splits: list[str]
    left_out: list[LeftOut]
    incomplete: list[LeftOut]  # the pictures that kept samples lack
    leaked_scenes: int  # those in more than one split, as their sources had them
    flagged: int  # kept samples with an error that nobody accepted


def build_dataset(
    name: str,
    sources: Sequence[Data] = (),
    *,
    workspace: Workspace | None = None,
    config: str = "default",
    split: str | None = None,
    roles: str | None = None,
    keep_flagged: bool = False,
    splits: str | None = None,
    split_by: SplitBy = SplitBy.SCENE,
    align: bool = False,
    max_size: int | None = None,
    workers: int | None = None,
) -> Built:
    """Pack `sources`, by default the workspace's captures, into the workspace's dataset `name`.

    Without `splits`, captures split 80/10/10 and other samples keep the splits that they have.
    """
    workspace = workspace or Workspace()
    folder, shares = workspace.dataset(name), parse_shares(splits) if splits else None
    if not sources and not any(workspace.captures.glob("*/*/")):
        raise UnglassError(
            f"Nothing to build: {workspace.captures} holds no triplets. "
            "Shoot some with `capture session`, or pass --from DATA."
        )
    open_data = partial(resolve, workspace=workspace, keep_flagged=keep_flagged, workers=workers)
    read = [
        open_data(data, config=config, split=split, roles=roles)
        for data in sources or [workspace.captures]
    ]
    if any(source.path.resolve() == folder.resolve() for source in read):
        raise UnglassError(
            f"{name} cannot be built from itself. Give the new dataset another name."
        )
    left_out = [item for source in read for item in source.left_out]
    samples = _distinct([sample for source in read for sample in _credited(source)], left_out)
    if len({sample.metadata.projection for sample in samples}) > 1:
        raise UnglassError("Panoramas and flat pictures cannot share a dataset. Build one of each.")
    samples = prepare(samples, left_out, workspace, workers)
    if not samples:
        reasons = Counter(item.reason for item in left_out)
        example = next((f"{item.detail} " for item in left_out if item.detail), "")
        raise UnglassError(
            f"Nothing to build: {', '.join(f'{n} {why}' for why, n in reasons.items())}. {example}"
            "See `dataset audit`; `capture review` or --keep-flagged keeps flagged triplets."
        )
    samples = assign_splits(samples, shares, split_by)
    captured = any(sample.captured for sample in samples)
    configs = [Config("default", max_size, align), *[Config("full")] * captured]
    written = write_dataset(folder, samples, configs, workers)
    workspace.note_built(name)
    wanted = shares or (DEFAULT_SHARES if captured else {})
    return Built(
        **vars(written),
        empty_splits=[name for name in wanted if name not in written.splits],
        left_out=left_out,
        incomplete=[
            LeftOut(s.id, f.code, f.message) for s in samples for f in s.report.errors if f.is_fatal
        ],
        leaked_scenes=leaked_scenes(samples),
        flagged=sum(not (sample.report.ok or sample.metadata.accepted) for sample in samples),
    )


def prepare(
    samples: Sequence[Sample], left_out: list[LeftOut], workspace: Workspace, workers: int | None
) -> list[Sample]:
    """Check what has no verdict yet and link the scenes. What cannot be kept joins `left_out`."""
    any_real = not all(sample.metadata.simulated for sample in samples)
    kept, inspect = [], partial(_inspect, workspace)
    with closing(Spool(FEATURE)) as signatures:
        for sample, signature in parallel_map(inspect, samples, workers, "Checking"):
            if Role.BLENDED not in sample.pictures:
                detail = " ".join(finding.message for finding in sample.report.errors)
                left_out.append(LeftOut(sample.id, "unreadable", detail))
            elif sample.metadata.simulated and any_real:
                left_out.append(LeftOut(sample.id, "simulated"))
            else:
                kept.append(sample)
                signatures.add(signature)
        return link_scenes(kept, signatures)


def _inspect(workspace: Workspace, sample: Sample) -> tuple[Sample, Signature]:
    if sample.captured:
        return sample, signature_of(sample.view, workspace)
    return recall(sample, workspace)


def _credited(source: Source) -> list[Sample]:
    """Give the captures of a published dataset that dataset as their source."""
    return [
        s.with_metadata(source=source.repo) if source.repo and s.metadata.source == "capture" else s
        for s in source.samples
    ]


def _distinct(samples: Sequence[Sample], left_out: list[LeftOut]) -> list[Sample]:
    by_id: dict[str, Sample] = {}
    for sample in samples:
        first = by_id.setdefault(sample.id, sample)
        if first is sample:
            continue
        if first.version != sample.version:
            raise UnglassError(
                f"Two sources hold different samples with the id {sample.id}. "
                "Rename one source's folder, or leave one out."
            )
        left_out.append(LeftOut(sample.id, "repeated"))
    return list(by_id.values())
