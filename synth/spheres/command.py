"""The `synth 360` command. Heavy imports wait until it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ...core.command import Json, Workers, WorkspaceOption, say, show
from ...core.words import DepthUnit, counted
from ...dataset.workspace import Workspace
from .options import DEFAULT_NAME, DEFAULT_RECIPE, Fixed, parse_fov

if TYPE_CHECKING:
    from .run import Synthesised


def panoramas(
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="[PANORAMA]...",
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
            show_default="2:8",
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
    seed: Annotated[int, Option(min=0, max=2**63 - 1, metavar="N", help="Decides each draw.")] = 0,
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
    as_json: Json = False,
) -> None:
    """Put a pane of glass into 360° panoramas, and mirror the far side in it.

    Example: `synth 360 hall.jpg --depth 3 --count 20`, or `synth 360 rooms/ --depth maps/`
    """
    from .run import synthesise_panoramas

    result = synthesise_panoramas(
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
    )
    _tell(result, unit_given=bool(depth_unit))
    written, sources = result.written, min(len(result.found.sources), result.written.count)
    tally = ", ".join(f"{split} {number:,}" for split, number in written.splits.items())
    text = (
        f"Made {written.path}: {counted(written.count, 'sample')} ({tally}) "
        f"of {counted(sources, 'panorama')}.\nIts README.md shows a contact sheet."
    )
    fields = {"count": written.count, **vars(written), "sources": sources}
    show(
        fields | {"copies": result.found.copies, "empty_splits": result.empty_splits}, text, as_json
    )


def _tell(result: "Synthesised", unit_given: bool) -> None:
    found = result.found
    if found.copies:
        say(f"Left out {counted(len(found.copies), 'repeated file')}, such as {found.copies[0]}.")
    units = {source.facts.get("depth_unit") for source in found.sources}
    if found.depth_maps and units == {None}:
        maps = counted(len(found.depth_maps), "depth map")
        say(f"Left out {maps}, such as {found.depth_maps[0]}. To use maps, give them as --depth.")
    for unit in () if unit_given else units & {*DepthUnit}:
        step = "millimetres" if unit == DepthUnit.MILLIMETRE else "1/512 m"
        say(f"Read 16-bit depth as {step}. --depth-unit changes that.")
    if empty := " or ".join(result.empty_splits):
        hint = " `--splits test` puts all of them in test." * ("test" in result.empty_splits)
        say(f"No panorama fell in {empty}, which gets no file.{hint}")
