"""`capture import`: a card's triplets go into the store, each whole or not at all."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from ...core.files import exclusive
from ...core.image import Photo
from ...core.parallel import parallel_map
from ...core.report import Finding, Report
from ...core.spool import Spool
from ...core.words import MAX_SHIFT_PERCENT, Backing, Role, counted
from ...dataset.scenes import signature_of
from ...dataset.store import Take
from ...dataset.triplet import Status, Triplet
from ...dataset.workspace import Workspace
from ..desk import Desk
from .card import Card, CardShot, list_card, read_card
from .grouping import GLANCE_ROW, group

_NO_TRIPLET = "fits no triplet. It is a stray or a worse take, or its triplet lacks a shot."
_LATE_HALF = "belongs to a shot that is stored without it. Keep a copy if you need it."


@dataclass(frozen=True)
class Unplaced:
    file: str  # below the card
    reason: str


@dataclass(frozen=True)
class Imported:
    triplets: list[Triplet]  # those that were added
    unplaced: list[Unplaced]
    known: int  # files that the store held already
    ignored: list[str]  # videos, and other files that are no photos
    damaged: list[str]  # what is wrong with the records that the store could not read

    @property
    def statuses(self) -> Counter[Status]:
        return Counter(triplet.status for triplet in self.triplets)

    def summary(self, workspace: Workspace) -> str:
        lines = [
            f"Flagged {', '.join(s.files[0].name for s in t.shots.values())}: {t.faults[0].message}"
            for t in self.triplets
            if t.faults
        ]
        lines += [f"Not placed: {left.file} {left.reason}" for left in self.unplaced]
        statuses = "".join(f", {n} {status}" for status, n in self.statuses.items())
        lines.append(
            f"Added {counted(len(self.triplets), 'triplet')} to {workspace.captures}{statuses}."
        )
        tallies = {
            "Earlier takes, kept aside": sum(len(triplet.aside) for triplet in self.triplets),
            "Photos stored before": self.known,
            "Photos not placed": len(self.unplaced),
            "Videos and other files passed over": len(self.ignored),
        }
        return "\n".join([*lines, *(f"{what}: {n:,}." for what, n in tallies.items() if n)])


@dataclass(frozen=True)
class _Plan:
    shots: dict[Role, CardShot]
    aside: list[CardShot]
    doubts: tuple[Finding, ...]


def import_photos(
    folder: str | os.PathLike[str],
    location: str,
    *,
    workspace: Workspace | None = None,
    backing: Backing | None = None,
    glass_mm: float | None = None,
    max_shift_percent: float = MAX_SHIFT_PERCENT,
    workers: int | None = None,
) -> Imported:
    """Group the photos below `folder` into triplets, then check and store those that are new.

    The photos were shot in the order I, B, T, with any retakes and strays between them. `folder`
    is only read. If this is stopped at any moment, the same call goes on from there.
    """
    workspace = workspace or Workspace()
    tree = list_card(Path(folder).expanduser(), workspace)
    busy = f"Another import into {workspace.captures} is running. Wait for it, then run this again."
    with exclusive(workspace.captures / ".import.lock", busy):
        desk = Desk(workspace)
        blank = Triplet(
            id="",
            location=desk.location_named(location),
            backing=backing,
            glass_mm=glass_mm,
            max_shift_percent=max_shift_percent,
        )
        with closing(Spool(GLANCE_ROW)) as glances:
            card = read_card(tree, desk.stored_files(), glances, workers)
            plans = list(_plans(card, glances, workers))
        checks = parallel_map(partial(_check, desk, blank), plans, workers, "Checking")
        with closing(checks):
            for checked in checks:
                desk.add_triplet(*checked)
        desk.propose_scenes()
    return Imported(
        triplets=[desk.triplets[plan.shots[Role.BLENDED].id] for plan in plans],
        unplaced=list(_unplaced(card, plans)),
        known=sum(file.stored for file in card.files),
        ignored=card.ignored,
        damaged=list(desk.store.damaged.values()),
    )


def _plans(card: Card, glances: Spool, workers: int | None) -> Iterator[_Plan]:
    """No triplet reaches across a stored shot, so what one import left never makes up another."""
    for run in (list(run) for stored, run in groupby(card.shots, lambda s: s.stored) if not stored):
        in_order = (glances[index] for shot in run if (index := shot.files[0].glance) is not None)
        with closing(Spool(GLANCE_ROW, in_order)) as sequence:
            groups = group(sequence, workers)
        for found in groups:
            shots = {role: run[place] for role, place in zip(Role, found.places, strict=True)}
            yield _Plan(shots, [run[place] for place in found.aside], found.doubts)


def _check(desk: Desk, blank: Triplet, plan: _Plan) -> tuple[Triplet, Iterator[Take], Report]:
    triplet = replace(blank, id=plan.shots[Role.BLENDED].id, doubts=plan.doubts)
    photos = {role: shot.files[0].picture.open() for role, shot in plan.shots.items()}
    report = desk.store.check(triplet, photos)
    scene = plan.shots[Role.TRANSMISSION].files[0].picture
    signature_of(scene, desk.workspace, photos[Role.TRANSMISSION])  # into the cache, while decoded
    return triplet, _takes(plan, photos), report


def _takes(plan: _Plan, photos: dict[Role, Photo]) -> Iterator[Take]:
    """Read what the check did not need, one shot at a time."""
    for role, shot in plan.shots.items():
        yield role, shot.id, [photos[role], *(file.picture.open() for file in shot.files[1:])]
    for shot in plan.aside:
        yield None, shot.id, [file.picture.open() for file in shot.files]


def _unplaced(card: Card, plans: list[_Plan]) -> Iterator[Unplaced]:
    placed = {shot.id for plan in plans for shot in (*plan.shots.values(), *plan.aside)}
    shots = {file: shot for shot in card.shots for file in shot.files}
    for file in card.files:
        shot = shots.get(file)
        if not (file.stored or (shot and shot.id in placed)):
            reason = file.trouble or (_LATE_HALF if shot and shot.stored else _NO_TRIPLET)
            yield Unplaced(str(file.path), reason)
