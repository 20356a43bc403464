"""Which captured triplets go into a dataset, and under which scenes."""

from dataclasses import dataclass, replace
from functools import partial

import msgspec

from ..core.parallel import parallel_map
from ..core.scenes import merge_scenes
from ..core.words import Role
from .sample import Sample
from .signatures import signature_of
from .store import Store
from .triplet import Status, Triplet
from .workspace import Workspace


@dataclass(frozen=True)
class LeftOut:
    id: str
    reason: str
    detail: str = ""


def select_captures(
    store: Store, workspace: Workspace, keep_flagged: bool = False, workers: int | None = None
) -> tuple[list[Sample], list[LeftOut]]:
    """Return the samples to keep, and why each other triplet is left out. Change nothing."""
    triplets = store.triplets()
    outcomes = parallel_map(partial(_select, store, keep_flagged), triplets, workers, "Checking")
    samples: list[Sample] = []
    left_out = [LeftOut(path.name, "unreadable", why) for path, why in store.damaged.items()]
    for outcome in outcomes:
        if isinstance(outcome, Sample):
            samples.append(outcome)
        else:
            left_out.append(outcome)
    if not all(sample.metadata.simulated for sample in samples):
        left_out += [LeftOut(s.id, "simulated") for s in samples if s.metadata.simulated]
        samples = [sample for sample in samples if not sample.metadata.simulated]

    # Stores that were merged by copying may know one scene by two names.
    pictures = [sample.pictures[Role.TRANSMISSION] for sample in samples]
    signatures = parallel_map(lambda p: signature_of(p, workspace), pictures, workers, "Scenes")
    scenes = merge_scenes(
        list(signatures),
        [sample.metadata.scene or sample.id for sample in samples],
        apart={triplet.scene for triplet in triplets if triplet.scene and triplet.scene_apart},
    )
    return [
        replace(sample, metadata=msgspec.structs.replace(sample.metadata, scene=scene))
        for sample, scene in zip(samples, scenes, strict=True)
    ], left_out


def _select(store: Store, keep_flagged: bool, triplet: Triplet) -> Sample | LeftOut:
    if triplet.discarded or triplet.missing:
        return LeftOut(triplet.id, triplet.status)
    sample = store.sample(triplet)
    as_shot = {role: shot.files[0].digest for role, shot in triplet.shots.items()}
    if not triplet.report or as_shot != {role: p.digest for role, p in sample.pictures.items()}:
        triplet = msgspec.structs.replace(triplet, report=store.check(triplet, sample.photos()))
        sample = store.sample(triplet)
    detail = " ".join(fault.message for fault in triplet.faults)
    if any(fault.is_fatal for fault in triplet.faults):
        return LeftOut(triplet.id, "unreadable", detail)
    if triplet.status is Status.FLAGGED and not keep_flagged:
        return LeftOut(triplet.id, triplet.status, detail)
    return sample
