"""Samples from a capture store."""

from functools import partial

from msgspec.structs import replace

from ..core.parallel import parallel_map
from .sample import LeftOut, Sample
from .store import Store
from .triplet import Status, Triplet


def read_captures(
    store: Store, keep_flagged: bool = False, workers: int | None = None
) -> tuple[list[Sample], list[LeftOut]]:
    """Return the samples to keep, and why each other triplet is left out. Change nothing."""
    select = partial(_select, store, keep_flagged)
    outcomes = list(parallel_map(select, store.triplets(), workers, "Reading"))
    damaged = [LeftOut(path.name, "unreadable", why) for path, why in store.damaged.items()]
    samples = [outcome for outcome in outcomes if isinstance(outcome, Sample)]
    return samples, damaged + [outcome for outcome in outcomes if isinstance(outcome, LeftOut)]


def _select(store: Store, keep_flagged: bool, triplet: Triplet) -> Sample | LeftOut:
    if triplet.discarded or triplet.missing:
        return LeftOut(triplet.id, triplet.status)
    sample = store.sample(triplet)
    as_shot = {role: shot.files[0].digest for role, shot in triplet.shots.items()}
    if not triplet.report or as_shot != {role: p.digest for role, p in sample.pictures.items()}:
        triplet = replace(triplet, report=store.check(triplet, sample.photos()))
        sample = store.sample(triplet)
    detail = " ".join(fault.message for fault in triplet.faults)
    if any(fault.is_fatal for fault in triplet.faults):
        return LeftOut(triplet.id, "unreadable", detail)
    if triplet.status is Status.FLAGGED and not keep_flagged:
        return LeftOut(triplet.id, triplet.status, detail)
    return sample
