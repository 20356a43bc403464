"""What the user can fix of a pane and its scene. It imports nothing heavy."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import UnglassError

DEFAULT_DEPTH_M = 2.0, 8.0
DEFAULT_NAME = "glass360"
DEFAULT_RECIPE = "physical"
_DISTANCES_M = 0.001, 1e6


@dataclass(frozen=True)
class Fixed:
    """The same for every sample. What is None is drawn for each."""

    distance_m: float | None = None
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    fov_deg: float | None = None
    vertical_fov_deg: float | None = None

    def __post_init__(self) -> None:
        _require("--glass-distance", self.distance_m, *_DISTANCES_M, "metres")
        _require("--yaw", self.yaw_deg, -360, 360, "degrees")
        _require("--pitch", self.pitch_deg, -90, 90, "degrees")
        _require("--fov", self.fov_deg, 1, 179, "degrees")
        _require("--fov", self.vertical_fov_deg, 1, 179, "degrees")


def parse_fov(text: str | None) -> tuple[float | None, float | None]:
    """Read `90`, or a width and a height as in `120x80`."""
    if text is None:
        return None, None
    if numbers := _numbers(text, "[xX×]"):
        return numbers
    raise UnglassError(f"Cannot read --fov {text!r}. Give degrees, as in 90 or 120x80.")


def parse_depth(depth: str | float | os.PathLike[str]) -> tuple[float, float] | Path:
    """Read `3` or `2:8` as the wall's nearest and farthest metres, and all else as a path."""
    if not isinstance(depth, os.PathLike) and (numbers := _numbers(str(depth), ":")):
        for metres in numbers:
            _require("--depth", metres, *_DISTANCES_M, "metres")
        return min(numbers), max(numbers)
    if not (str(depth) and (path := Path(str(depth)).expanduser()).exists()):
        raise UnglassError(
            f"--depth {str(depth)!r} is neither metres, as in 3 or 2:8, nor a file or folder "
            "that exists. Check it."
        )
    return path


def _numbers(text: str, between: str) -> tuple[float, float] | None:
    try:
        numbers = [float(part) for part in re.split(between, text, maxsplit=1)]
    except ValueError:
        return None
    return numbers[0], numbers[-1]


def _require(option: str, value: float | None, low: float, high: float, unit: str) -> None:
    if value is not None and not low <= value <= high:
        raise UnglassError(f"{option} cannot be {value:g}. Give {low:g} to {high:,.0f} {unit}.")
