"""The `capture` command. Heavy imports wait until a subcommand runs."""

import gc
import os
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from textwrap import wrap
from typing import Annotated

from typer import Argument, Exit, Option

from ..core.command import Json, MaxShift, Workers, WorkspaceOption, new_app, say, show
from ..core.errors import UnglassError
from ..core.stopping import stopping_when_ready
from ..core.words import MAX_SHIFT_PERCENT, Backing, counted
from ..dataset.workspace import Workspace

app = new_app(
    "Shoot and check triplets: I through the glass, B the reflection alone, T without the glass."
    "\n\nExample: `capture session --location Library --camera sim`"
)

_CAMERAS = (
    "`auto` takes the attached camera; `gphoto2` is a camera on USB, `android` a phone over adb, "
    "`phone` any phone's browser, `folder:DIR` a watched folder and `sim` a virtual rig."
)
BackingOption = Annotated[Backing | None, Option(help="What stands behind the glass for B.")]
GlassOption = Annotated[str, Option(metavar="MM", help="The thickness of the glass.")]
LocationOption = Annotated[str, Option(metavar="NAME", help="Where the triplets are shot.")]


@app.command()
def session(
    location: LocationOption,
    camera: Annotated[str, Option(metavar="KIND", help=_CAMERAS)] = "auto",
    backing: BackingOption = None,
    glass_mm: GlassOption = "",
    count: Annotated[int | None, Option(min=1, help="Stop once so many triplets are kept.")] = None,
    max_shift: MaxShift = MAX_SHIFT_PERCENT,
    tui: Annotated[bool, Option(help="Full screen, or plain prompts.")] = True,
    workspace: WorkspaceOption = None,
    as_json: Json = False,
) -> None:
    """Shoot triplets step by step, with each one checked on the spot.

    Example: `capture session --location Library`, or add `--camera phone`
    """
    from ..dataset.triplet import parse_glass_mm, parse_location
    from .cameras import open_camera
    from .questions import ask_camera
    from .session import Session

    home, thickness_mm = Workspace(workspace), parse_glass_mm(glass_mm)
    with Session(
        parse_location(location),
        open_camera(camera, home, ask_camera if sys.stdin.isatty() else None),
        workspace=home,
        backing=backing,
        glass_mm=thickness_mm,
        max_shift_percent=max_shift,
    ) as running:
        for message in running.desk.store.damaged.values():
            say(message)
        if tui and _on_terminal():
            from .tui.session import SessionApp

            gc.freeze()  # Live view sets off collections, and each would go through every module.
            with stopping_when_ready() as stop:
                SessionApp(running, count).run_until(stop)
                running.catch_up()
        else:
            from .prompts import run_prompts

            with suppress(KeyboardInterrupt):
                run_prompts(running, count)
    statuses = Counter(triplet.status for triplet in running.shot)
    others = "".join(f", {n} {status}" for status, n in statuses.items() if not status.is_kept)
    text = (
        f"Kept {counted(running.kept, 'triplet')} at {running.location}{others}. "
        f"They are in {home.captures}; `dataset build NAME` packs them."
    )
    result = {"count": running.kept, "path": home.captures, "statuses": statuses}
    show(result, text, as_json)


@app.command()
def cameras(as_json: Json = False) -> None:
    """List the cameras that are attached, and what to do about one that cannot be used.

    Example: `capture cameras`
    """
    from .cameras import find_cameras

    found, lines = find_cameras(), []
    for camera in found:
        state = "ready" if not camera.trouble else "cannot be used" if camera.name else "none"
        lines.append(f"--camera {camera.spec:<24} {', '.join(filter(None, [camera.name, state]))}")
        lines += wrap(camera.trouble, 80, initial_indent="    ", subsequent_indent="    ")
    count = sum(not camera.trouble for camera in found)
    show({"count": count, "cameras": found}, "\n".join(lines), as_json)


@app.command("import")
def import_(
    folder: Annotated[Path, Argument(metavar="DIR", help="A card, or a copy of a camera roll.")],
    location: LocationOption,
    backing: BackingOption = None,
    glass_mm: GlassOption = "",
    max_shift: MaxShift = MAX_SHIFT_PERCENT,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Take in triplets that were shot without a laptop, in the order I, B, T.

    Example: `capture import /media/card/DCIM --location Library --backing mirror`
    """
    from ..dataset.triplet import parse_glass_mm
    from .importing import import_photos
    from .questions import ask_backing

    home = Workspace(workspace)
    done = import_photos(
        folder,
        location,
        workspace=home,
        glass_mm=parse_glass_mm(glass_mm),
        backing=backing or (ask_backing() if sys.stdin.isatty() else None),
        max_shift_percent=max_shift,
        workers=workers,
    )
    for message in done.damaged:
        say(message)
    rows = [
        {
            "id": triplet.id,
            "status": triplet.status,
            **{role: shot.files[0].name for role, shot in triplet.shots.items()},
            "aside": [shot.files[0].name for shot in triplet.aside],
            "faults": [fault.message for fault in triplet.faults],
        }
        for triplet in done.triplets
    ]
    result = {"count": len(rows), "path": home.captures, "statuses": done.statuses}
    result |= {"triplets": rows, "unplaced": done.unplaced, "known": done.known}
    show(result | {"ignored": done.ignored}, done.summary(home), as_json)


@app.command()
def check(
    blended: Annotated[Path, Argument(help="I: the photo through the glass.")],
    transmission: Annotated[Path, Argument(help="T: the photo without the glass.")],
    reflection: Annotated[Path | None, Option(help="B: the reflection alone.")] = None,
    backing: BackingOption = None,
    max_shift: MaxShift = MAX_SHIFT_PERCENT,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="Write a new PNG, white where something moved.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check one pair or triplet. Exit with 1 if it has a fault.

    Example: `capture check I.jpg T.jpg --reflection B.jpg --backing black`
    """
    from ..core.checks import check_files, write_motion_mask
    from ..core.judge import Limits

    report = check_files(blended, transmission, reflection, backing, Limits(max_shift))
    if mask:
        write_motion_mask(report, mask)
    lines = [f"{f.severity}: {f.code}: {f.message}" for f in report.findings]
    verdict = f"Passed. T is {report.shift_px:.2f} px from I." if report.ok else "Failed."
    show(report.to_json(), "\n".join([verdict, *lines]), as_json)
    raise Exit(0 if report.ok else 1)


@app.command()
def review(
    location: Annotated[str | None, Option(metavar="NAME", help="Show only this location.")] = None,
    workspace: WorkspaceOption = None,
    as_json: Annotated[bool, Option("--json", help="List the triplets as JSON instead.")] = False,
) -> None:
    """Browse, exclude, restore and correct triplets, at the desk.

    Example: `capture review --location Library`
    """
    import msgspec

    from .desk import Desk

    desk = Desk(Workspace(workspace))
    for message in desk.store.damaged.values():
        say(message)
    triplets = desk.at(location)
    if as_json:
        rows = [
            {"status": t.status, "path": desk.store.folder(t), **msgspec.to_builtins(t)}
            for t in triplets
        ]
        show({"count": len(rows), "triplets": rows}, "", as_json)
    elif _on_terminal():
        from .tui.review import ReviewApp

        with stopping_when_ready() as stop:
            ReviewApp(desk, triplets).run_until(stop)
    else:
        raise UnglassError(
            "`capture review` needs a terminal of a known size. Pass --json to list the triplets."
        )


def _on_terminal() -> bool:
    """One that states no size, such as a serial line, would crash textual-image."""
    with suppress(OSError):  # To Windows, NUL is a terminal.
        streams = sys.stdin, sys.stdout, sys.stderr
        return all(stream.isatty() for stream in streams) and all(os.get_terminal_size())
    return False
