"""The `models remove` command. Heavy imports wait until it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ...core.command import Json, WorkspaceOption, say, show
from ...core.errors import UnglassError
from ...core.words import counted
from ...dataset.workspace import Workspace

if TYPE_CHECKING:
    from .files import Removal


def clean(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Pictures, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")],
    model: Annotated[
        str | None,
        Option(
            help="`lite`, `sweep`, `zeroshot`, a run's name or folder, or a Hub id.",
            show_default="lite; sweep for panoramas",
        ),
    ] = None,
    strength: Annotated[
        float,
        Option(metavar="0..2", help="How much to take away, where 1 is what the model finds."),
    ] = 1,
    format: Annotated[
        str | None,
        Option(
            metavar="png|jpg",
            help="The results' format.",
            show_default="jpg for JPEG, HEIC and AVIF; else png",
        ),
    ] = None,
    yaw: Annotated[
        float | None,
        Option(metavar="DEG", help="How far right a panorama's glass lies.", show_default="found"),
    ] = None,
    pitch: Annotated[
        float | None, Option(metavar="DEG", help="How far up it lies.", show_default="0 with --yaw")
    ] = None,
    reflection: Annotated[bool, Option("--reflection", help="Write the reflection too.")] = False,
    confidence: Annotated[
        bool, Option("--confidence", help="Write how sure it was, or else what it changed.")
    ] = False,
    compare: Annotated[bool, Option("--compare", help="Write before beside after.")] = False,
    workspace: WorkspaceOption = None,
    workers: Annotated[
        int | None, Option(min=1, help="Pictures to work on at once.", show_default="2")
    ] = None,
    as_json: Json = False,
) -> None:
    """Remove the reflections from your own pictures.

    Example: `models remove photo.jpg --out clean --compare`
    """
    from ..model import Stopped
    from .remove import remove

    if yaw is None and pitch is not None:
        raise UnglassError("--pitch needs --yaw. Give both, or neither to have the glass found.")
    wanted = {"reflection": reflection, "confidence": confidence, "compare": compare}
    try:
        removals = remove(
            files,
            out,
            model=model,
            strength=strength,
            format=format and format.lower().replace("jpeg", "jpg"),
            pose=None if yaw is None else (yaw, pitch or 0),
            extras=[name for name, is_wanted in wanted.items() if is_wanted],
            workspace=Workspace(workspace),
            workers=workers,
            report=lambda removal: say(_line(removal)),
        )
    except Stopped:
        say(f"Stopped. The result so far is in {out}.")
        raise Exit(130) from None
    done = sum(not removal.error for removal in removals)
    text = f"Wrote {done:,} of {counted(len(removals), 'picture')} to {out}."
    show({"count": done, "path": out, "pictures": removals}, text, as_json)
    if done < len(removals):
        raise Exit(2)


def _line(removal: "Removal") -> str:
    if removal.error:
        return f"Error: {removal.error}"
    if removal.yaw_deg is not None:
        found = f"glass at yaw {removal.yaw_deg:z.1f}°, pitch {removal.pitch_deg:z.1f}°"
    else:
        why = "no glass found" if removal.is_panorama else "nothing to take away"
        found = "cleaned" if removal.changed else f"{why}, so nothing was changed"
    return f"{removal.source}: {found}."
