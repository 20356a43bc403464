"""The options and messages of every command that reads or writes a dataset."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, confirm

from ..core.command import say
from ..core.errors import UnglassError

if TYPE_CHECKING:
    from .sample import LeftOut

DATA_HELP = "A dataset's name, folder or Hub id, a capture store, a published folder or zip, a CSV."
_LISTED = 20  # lines of one kind; --json has them all
DataArgument = Annotated[str, Argument(metavar="DATA", help=DATA_HELP)]
ConfigOption = Annotated[str, Option(help="Which config of DATA to read: `default` or `full`.")]
SplitOption = Annotated[
    str | None, Option(metavar="NAME", help="Read only this split of DATA.", show_default="all")
]
RolesOption = Annotated[
    str | None,
    Option(
        metavar="ROLE=NAME,…",
        help="Name another maker's columns or folders: `blended=input,transmission=gt`.",
    ),
]


def tell_left_out(items: Sequence["LeftOut"]) -> None:
    for why in dict.fromkeys(item.why for item in items):
        lines = [
            f"{item.id} {item.detail.removeprefix(f'{item.id} ')}".rstrip()
            for item in items
            if item.why == why
        ]
        say(listing(f"Left out {len(lines):,} ({why}):", lines))


def listing(heading: str, lines: list[str]) -> str:
    rest = [f"… and {len(lines) - _LISTED:,} more; --json lists them all"] * (len(lines) > _LISTED)
    return "\n  ".join([heading, *lines[:_LISTED], *rest])


def tally(counts: dict[Any, Any]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def may_push(is_safe: bool, dry_run: bool, yes: bool, way_out: str) -> bool:
    """Tell whether to carry a push out. One that is not safe needs the user's word."""
    if dry_run or is_safe or yes or (sys.stdin.isatty() and confirm("Publish?", err=True)):
        return not dry_run
    raise UnglassError(f"Nothing was pushed. {way_out} or pass --yes to publish it all.")
