"""`dataset pull`: a dataset from the Hub, as one of the workspace's own."""

import shutil
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.errors import UnglassError
from ...core.files import move, sweep_partials
from ..build import build_dataset
from ..card import CARD, Card
from ..sample import LeftOut
from ..shards import read_entries
from ..workspace import Workspace
from ..writer import holding, switch_to
from .ids import HubId
from .ledger import Ledger
from .snapshot import Snapshot


@dataclass(frozen=True)
class Pulled:
    path: Path
    repo: str
    commit: str
    splits: dict[str, int]
    left_out: list[LeftOut]

    @property
    def count(self) -> int:
        return sum(self.splits.values())


def pull_dataset(
    hub_id: str,
    *,
    name: str | None = None,
    workspace: Workspace | None = None,
    config: str = "default",
    split: str | None = None,
    roles: str | None = None,
    workers: int | None = None,
) -> Pulled:
    """Copy a config, or `all`, of `user/name[@revision]`. Another maker's dataset is built anew."""
    workspace, id = workspace or Workspace(), HubId.parse(hub_id)
    folder, snapshot = workspace.dataset(name or id.name), Snapshot(id)
    ledger, left_out = Ledger(folder, id.repo), []
    staging = ledger.root / "staging" / folder.name
    with holding(folder):
        _refuse_loss(folder, ledger)
        sweep_partials(ledger.root)
        if snapshot.card.summary:
            card = snapshot.card.only(config, split, id.repo).summed_up(repo=id.repo)
            snapshot.fetch([p for p in card.files if not read_entries(folder / p)], staging)
        else:
            aside = copy(workspace)  # with the same cache
            aside.datasets = staging.parent
            left_out = build_dataset(
                folder.name,
                [f"hf://{id.repo}@{snapshot.commit}"],
                workspace=aside,
                config="default" if config == "all" else config,
                split=split,
                roles=roles,
                workers=workers,
            ).left_out
            terms = {k: value for k, value in snapshot.card.header.items() if "license" in str(k)}
            card = replace(built := Card.read(staging), header=built.header | terms)
        _install(card, staging, folder, ledger)
        if card.shards == snapshot.card.shards:
            ledger.note_card("seen", snapshot.text)
            ledger.note_card("sent", b"")
    splits = next(iter(card.shards.values()))
    counts = {n: sum(len(read_entries(folder / p)) for p in paths) for n, paths in splits.items()}
    return Pulled(folder, id.repo, snapshot.commit, counts, left_out)


def _refuse_loss(folder: Path, ledger: Ledger) -> None:
    path, known = folder / CARD, (ledger.card("seen"), ledger.card("due"), ledger.card("pulled"))
    if path.exists() and path.read_bytes() not in known:
        raise UnglassError(
            f"{folder} holds a build or a card that this repository has not had. "
            "Pass --name NAME to pull beside it."
        )


def _install(card: Card, staging: Path, folder: Path, ledger: Ledger) -> None:
    """Move in the files that `folder` lacks. The old dataset is whole until the card changes."""
    for path in card.files:
        if not read_entries(folder / path):
            move(staging / path, folder / path)
    shutil.rmtree(staging.parent, ignore_errors=True)
    text = card.encode(folder.name)
    ledger.note_card("due", text)  # so that a pull that is killed next knows the card as its own
    switch_to(card, folder)
    ledger.note_card("pulled", text)
