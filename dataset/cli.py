"""The `dataset` command. Heavy imports wait until a subcommand runs."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from ..core.command import Json, Workers, WorkspaceOption, new_app, say, show
from ..core.words import SplitBy, counted
from .workspace import Workspace

app = new_app("Build reflection datasets.\n\nExample: `dataset build nrd`")

_WHY = {
    "flagged": "failed a check; accept in `capture review`, or pass --keep-flagged",
    "discarded": "discarded; restore in `capture review`",
    "unfinished": "unfinished",
    "simulated": "simulated, and never put beside real ones",
    "unreadable": "cannot be read",
}


@app.command()
def build(
    name: Annotated[str, Argument(help="The dataset's name in the workspace.")],
    keep_flagged: Annotated[
        bool, Option("--keep-flagged", help="Also keep triplets that failed a check.")
    ] = False,
    splits: Annotated[
        str, Option(help="Percentages for train/validation/test, or one split's name.")
    ] = "80/10/10",
    split_by: Annotated[SplitBy, Option(help="What stays within one split.")] = SplitBy.SCENE,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Pack the captured triplets into Parquet, with a dataset card.

    Example: `dataset build nrd --splits 70/10/20`
    """
    from .build import build_dataset

    built = build_dataset(
        name,
        workspace=Workspace(workspace),
        keep_flagged=keep_flagged,
        splits=splits,
        split_by=split_by,
        workers=workers,
    )
    for reason, why in _WHY.items():
        if items := [item for item in built.left_out if item.reason == reason]:
            say(f"Left out {len(items)} ({why}):")
            say("\n".join(f"  {item.id} {item.detail}".rstrip() for item in items))
    if built.empty_splits:
        say(f"No {split_by} fell in {' or '.join(built.empty_splits)}, which gets no file.")
    sizes = ", ".join(f"{split} {count}" for split, count in built.splits.items())
    text = (
        f"Built {built.path}: {counted(built.count, 'sample')} ({sizes}).\n"
        f"Wrote {counted(built.shards_written, 'shard')} and reused {built.shards_reused}.\n"
        f"Open it with datasets.load_dataset({built.path.as_posix()!r})"
    )
    show({"count": built.count, **asdict(built)}, text, as_json)
