"""The `synth 360` command. Heavy imports wait until it runs."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ...core.command import ClusterOption, Json, Workers, WorkspaceOption, say, show
from ...core.words import DepthUnit, counted
from ...dataset.console import listing, tally
from ...dataset.workspace import Workspace
from .options import DEFAULT_NAME, DEFAULT_RECIPE, Fixed, parse_fov

if TYPE_CHECKING:
    from .run import Synthesised


def panoramas(
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="PANORAMA",
            help="Equirectangular JPEG, PNG, HDR or EXR files, or folders of them.",
            show_default="12 built-in rooms",
        ),
    ] = None,
    depth: Annotated[
        str | None,
        Option(
            metavar="METRES|NEAR:FAR|PATH",
            help="How far behind the camera the mirrored scene lies: a flat wall, a range over "
            "which it varies, or a depth map or a folder of them.",
            show_default="2:8; built-in rooms have maps",
        ),
    ] = None,
    depth_unit: Annotated[
        DepthUnit | None,
        Option(help="The step of 16-bit depth maps.", show_default="told from each map"),
    ] = None,
    name: Annotated[str, Option(help="The dataset's name in the workspace.")] = DEFAULT_NAME,
    count: Annotated[
        int | None, Option(min=1, metavar="N", help="Samples to make.", show_default="one of each")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Decides each draw.")] = 0,
    glass_distance: Annotated[
        float | None,
        Option(metavar="M", help="From the camera to the pane.", show_default="0.3 to 0.8"),
    ] = None,
    yaw: Annotated[
        float | None,
        Option(metavar="DEG", help="How far right the pane lies.", show_default="anywhere"),
    ] = None,
    pitch: Annotated[
        float | None, Option(metavar="DEG", help="How far up it lies.", show_default="-10 to 10")
    ] = None,
    fov: Annotated[
        str | None,
        Option(
            metavar="DEG",
            help="Its extent: 90 for a square, or 120x80.",
            show_default="100 to 130 wide, 95 to 120 high",
        ),
    ] = None,
    recipe: Annotated[
        str, Option(metavar="linear|physical", help="Han and Sim's blend, or Fresnel's law.")
    ] = DEFAULT_RECIPE,
    splits: Annotated[
        str, Option(help="Percentages for train/validation/test, or one split's name.")
    ] = "80/10/10",
    max_size: Annotated[
        int | None, Option(min=16, metavar="PX", help="Reduce panoramas to this width.")
    ] = None,
    workspace: WorkspaceOption = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
    as_json: Json = False,
) -> None:
    """Put a pane of glass into 360° panoramas, and mirror the far side in it.

    Example: `synth 360 hall.jpg --depth 3 --count 20`, or `synth 360 rooms/ --depth maps/`
    """
    from .run import synthesise_panoramas

    made = synthesise_panoramas(
        paths or (),
        name,
        depth=depth,
        depth_unit=depth_unit,
        count=count,
        seed=seed,
        fixed=Fixed(glass_distance, yaw, pitch, *parse_fov(fov)),
        recipe=recipe,
        splits=splits,
        max_size=max_size,
        workspace=Workspace(workspace),
        workers=workers,
        cluster=cluster,
    )
    _tell(made, unit_given=bool(depth_unit))
    text = (
        f"Made {made.path}: {counted(made.count, 'sample')} ({tally(made.splits)}) "
        f"from {counted(made.panoramas, 'panorama')}.\nLook at {made.sheet}."
    )
    show({"count": made.count, **asdict(made)}, text, as_json)


def _tell(made: "Synthesised", unit_given: bool) -> None:
    if copies := list(made.copies):
        say(listing(f"Left out {counted(len(copies), 'repeated file')}:", copies))
    if maps := list(made.unused_maps):
        say(listing(f"Left out {counted(len(maps), 'depth map')}, which --depth takes:", maps))
    if made.depth_unit and not unit_given:
        step = "millimetres" if made.depth_unit == DepthUnit.MILLIMETRE else "1/512 m"
        say(f"Read 16-bit depth as {step}. --depth-unit changes that.")
    if empty := " or ".join(made.empty_splits):
        hint = " `--splits test` puts all of them in test." * ("test" in made.empty_splits)
        say(f"No panorama fell in {empty}, which gets no file.{hint}")
