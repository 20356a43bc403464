"""The `synth` command. Heavy imports wait until a subcommand runs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.command import ClusterOption, Json, Workers, WorkspaceOption, new_app, say, show
from ..core.words import counted
from ..dataset.console import ConfigOption, DataArgument, RolesOption, tally, tell_left_out
from ..dataset.workspace import Workspace
from .spheres.command import panoramas

app = new_app("Synthesise blends and 360° glass panoramas.\n\nExample: `synth blend --name demo`")

_PHOTOS = "A folder, tar or zip, a Hub dataset, a VOC devkit, or Zhang's two pools."


@app.command()
def blend(
    name: Annotated[str, Option(help="The dataset's name in the workspace.")],
    photos: Annotated[
        list[str] | None, Argument(help=_PHOTOS, show_default="eight built-in photos")
    ] = None,
    count: Annotated[
        int | None, Option(min=1, metavar="N", show_default="one for each photo, at least 100")
    ] = None,
    size: Annotated[int, Option(metavar="PX", help="The side of the square pictures.")] = 224,
    recipe: Annotated[
        str,
        Option(
            metavar="NAME|FILE",
            help="`physical`, `linear`, `ceilnet`, `zhang` or `screen`; "
            "a mix, as in `physical=3,zhang=1`; or a TOML file.",
        ),
    ] = "physical",
    seed: Annotated[int, Option(min=0, metavar="N")] = 0,
    splits: Annotated[
        str, Option(help="Percentages for train/validation/test, or one split's name.")
    ] = "80/10/10",
    names: Annotated[
        Path | None, Option(metavar="FILE", help="Take only the photos that this file lists.")
    ] = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
    as_json: Json = False,
) -> None:
    """Blend pairs of ordinary photos into a dataset of reflections.

    Example: `synth blend VOCdevkit --name voc --count 7643 --recipe ceilnet`
    """
    from .blend import synth_blend

    made = synth_blend(
        name,
        photos or (),
        count=count,
        size=size,
        recipe=recipe,
        seed=seed,
        splits=splits,
        names=names,
        workspace=Workspace(workspace),
        workers=workers,
        cluster=cluster,
    )
    tell_left_out(made.skipped)
    if made.empty_splits:
        hint = "A split needs two photos, and its share of --count."
        say(f"No blend fell in {' or '.join(made.empty_splits)}, which gets no file. {hint}")
    text = (
        f"Made {made.path}: {counted(made.count, 'blend')} ({tally(made.splits)}) "
        f"from {counted(made.photos, 'photo')}.\nLook at {made.sheet}."
    )
    show({"count": made.count, **asdict(made)}, text, as_json)


app.command("360")(panoramas)


@app.command()
def calibrate(
    data: DataArgument,
    out: Annotated[Path, Option(metavar="FILE", help="The recipe to write, such as glass.toml.")],
    photos: Annotated[
        list[str] | None,
        Option(
            metavar="PATH",
            help=f"What you will blend. {_PHOTOS} Repeatable.",
            show_default="DATA's transmissions",
        ),
    ] = None,
    count: Annotated[int, Option(min=10, metavar="N", help="Blends to measure a round.")] = 120,
    config: ConfigOption = "default",
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="Read only this split or subset.", show_default="all but test"),
    ] = None,
    roles: RolesOption = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Fit the `physical` recipe to real pairs, and plot real against synthetic.

    Example: `synth calibrate nrd --out glass.toml`
    """
    from .calibrate import calibrate

    fit = calibrate(
        data,
        out,
        photos=photos or (),
        count=count,
        workspace=Workspace(workspace),
        config=config,
        split=split,
        roles=roles,
        workers=workers,
    )
    if fit.skipped:
        say(f"Left out {counted(fit.skipped, 'sample')} with no T that can be laid over I.")
    if fit.on_test:
        say("These are test samples. Do not score on them a model that trains on this recipe.")
    lines = [
        f"Fitted {fit.path} to {counted(fit.count, 'pair')}. Look at {fit.plot}.",
        f"{'Median':<14}{'real':>8}{'synthetic':>11}{'distance':>10}",
        *(
            f"{name:<14}{match.real:>8.3f}{match.synthetic:>11.3f}{match.distance:>10.3f}"
            for name, match in fit.traits.items()
        ),
    ]
    show(asdict(fit), "\n".join(lines), as_json)
