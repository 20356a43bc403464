"""The part of a dataset that training may read. No picture of `test` is opened or fetched."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from ...core.errors import UnglassError, UnreadableImageError
from ...core.files import digest
from ...core.parallel import parallel_map
from ...core.words import Role
from ...dataset.card import Card, NoSuchSplitError
from ...dataset.hub.ids import HubId
from ...dataset.info import as_built
from ...dataset.render import Config
from ...dataset.resolve import Data, Source, locate, resolve
from ...dataset.sample import Sample
from ...dataset.workspace import Workspace
from ..seen import source_photos

_READABLE = ("train", "validation")
_PAIR = {Role.BLENDED, Role.TRANSMISSION}


@dataclass(frozen=True)
class Stored:
    name: str  # with no local path
    revision: str | None  # the commit, if it was read from the Hub
    fingerprint: str  # of its content
    samples: list[Sample]  # each with I and T at most, and a `matrix` only if that is still to do
    test_scenes: set[str]
    test_photos: set[str]  # the digests of those that its test samples were blended from
    stamp: object = None  # It changes when a damaged file is mended under the same fingerprint.


def open_stored(
    data: Data, workspace: Workspace, config: str, roles: str | None, workers: int | None
) -> Stored:
    read = partial(resolve, workspace=workspace, config=config, roles=roles, workers=workers)
    on_hub = isinstance(locate(data, workspace), HubId)  # Listing local data opens no picture.
    source = as_built(_fetch_readable(data, read) if on_hub else read(data), workspace)
    samples = [_pair(sample) for sample in source.samples if sample.split in _READABLE]
    if not any(sample.split == "train" for sample in samples):
        raise _no_train(data, source.kind == "captures")
    name = source.public_name
    tests = [sample for sample in source.samples if sample.split not in _READABLE]
    test_scenes, notes = {s.scene for s in tests}, [s.metadata.synthesis for s in tests]
    if source.kind != "built":
        versions = list(parallel_map(_version, samples, workers, "Reading"))
        return Stored(
            name, source.revision, _fingerprint(versions), samples, test_scenes, _photos(notes)
        )
    card = Card.read(source.path)
    shards = card.shards[config]
    if source.revision and card.summary and (card.summary.leaked_scenes or card.summary.made):
        from ...dataset.hub.snapshot import Snapshot

        column = partial(Snapshot(HubId(name, source.revision)).column, shards.get("test", []))
        test_scenes, notes = set(column("scene")), [*column("synthesis")]
    paths = [path for split in _READABLE for path in shards.get(split, ())]  # named by content
    stamp = [(source.path / path).stat().st_mtime_ns for path in paths]
    samples = _settled(samples, card.summary.warped.get(config, []) if card.summary else [])
    return Stored(
        name, source.revision, _fingerprint(paths), samples, test_scenes, _photos(notes), stamp
    )


def open_apart(data: Data, workspace: Workspace) -> list[Sample]:
    """Return the test samples of `data`, or all if it has none."""
    samples = as_built(resolve(data, workspace=workspace), workspace).samples
    return [sample for sample in samples if sample.split not in _READABLE] or samples


def _fetch_readable(data: Data, read: Callable[..., Source]) -> Source:
    def part(word: Data, split: str) -> Source | None:
        try:
            return read(word, split=split)
        except NoSuchSplitError:
            return None

    if not (train := part(data, "train")):
        raise _no_train(data)
    validation = part(f"hf://{train.repo}@{train.revision}", "validation")
    samples = {s.id: s for source in (train, validation) if source for s in source.samples}
    return replace(train, samples=[samples[id] for id in sorted(samples)])  # as a local copy's


def _no_train(data: Data, captured: bool = False) -> UnglassError:
    what = "has too few scenes for a train split" if captured else "has no train split"
    return UnglassError(
        f"{data} {what}, and test samples are never trained on. If it is meant for training, run "
        f"`dataset build NAME --from {data} --splits train`, and train on NAME."
    )


def _photos(notes: Iterable[str | None]) -> set[str]:
    return {digest for note in notes for digest in source_photos(note).values()}


def _pair(sample: Sample) -> Sample:
    pictures = {role: p for role, p in sample.pictures.items() if role in _PAIR}
    return replace(sample, pictures=pictures)


def _settled(samples: list[Sample], warped: list[str]) -> list[Sample]:
    """Drop each `matrix` that the build has applied already. The column tells the shift as shot."""
    return [
        replace(sample, report=msgspec.structs.replace(sample.report, matrix=None))
        if ("captures" if sample.metadata.source == "capture" else "others") in warped
        else sample
        for sample in samples
    ]


def _version(sample: Sample) -> object:
    with suppress(UnreadableImageError):
        return sample.id, sample.split, sample.scene, sample.pose, Config().key(sample)
    return sample.id


def _fingerprint(content: object) -> str:
    return digest(msgspec.json.encode(content))[:16]
