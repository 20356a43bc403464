"""The cameras, by the names that `--camera` takes."""

from collections.abc import Callable

from ...core.errors import UnglassError
from ...dataset.workspace import Workspace
from .base import Camera
from .folder import FolderCamera
from .sim import SimCamera

CAMERAS: dict[str, Callable[[str, Workspace], Camera]] = {
    "folder": lambda argument, workspace: FolderCamera(argument, ignore=workspace.root),
    "sim": lambda argument, _: SimCamera(argument.split(",") if argument else ()),
}


def open_camera(spec: str, workspace: Workspace) -> Camera:
    """Open the camera that `kind` or `kind:argument` names."""
    kind, _, argument = spec.partition(":")
    if kind not in CAMERAS:
        problem = "No camera is set" if kind == "auto" else f"There is no camera {kind!r}"
        raise UnglassError(
            f"{problem}. Pass --camera folder:DIR to take the photos that a tethering or sync "
            "program saves in DIR, or --camera sim to practise."
        )
    return CAMERAS[kind](argument, workspace)
