"""`dataset build`: from the capture store to a dataset that `load_dataset` opens."""

from collections import Counter
from dataclasses import dataclass

from ..core.errors import UnglassError
from ..core.words import SplitBy
from .captures import LeftOut, select_captures
from .render import CAPTURE_CONFIGS
from .splits import assign_splits, parse_shares
from .store import Store
from .workspace import Workspace
from .writer import Written, write_dataset


@dataclass(frozen=True)
class Built(Written):
    empty_splits: list[str]
    left_out: list[LeftOut]


def build_dataset(
    name: str,
    *,
    workspace: Workspace | None = None,
    keep_flagged: bool = False,
    splits: str = "80/10/10",
    split_by: SplitBy = SplitBy.SCENE,
    workers: int | None = None,
) -> Built:
    """Pack the workspace's captures into its dataset `name`, reusing the shards that it has."""
    workspace = workspace or Workspace()
    folder, shares = workspace.dataset(name), parse_shares(splits)
    samples, left_out = select_captures(Store(workspace.captures), workspace, keep_flagged, workers)
    if not samples:
        reasons = Counter(item.reason for item in left_out)
        held = ", ".join(f"{count} {reason}" for reason, count in reasons.items()) or "no triplets"
        raise UnglassError(
            f"Nothing to build: {workspace.captures} holds {held}. Shoot with `capture session`, "
            "or keep flagged triplets with `capture review` or --keep-flagged."
        )
    samples = assign_splits(samples, shares, split_by)
    written = write_dataset(folder, samples, CAPTURE_CONFIGS, workers)
    empty = [split for split in shares if split not in written.splits]
    return Built(**vars(written), empty_splits=empty, left_out=left_out)
