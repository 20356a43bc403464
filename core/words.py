"""The project's vocabulary. It imports nothing heavy, so that `--help` can use it."""

import os
import re
from collections.abc import Sequence
from enum import StrEnum
from typing import TypeVar

Item = TypeVar("Item")

MAX_SHIFT_PERCENT = 0.2  # of a picture's long side


class Role(StrEnum):
    """The three shots of a triplet, in the order in which they are taken."""

    BLENDED = "blended"
    REFLECTION = "reflection"
    TRANSMISSION = "transmission"

    @property
    def letter(self) -> str:
        return "IBT"[list(Role).index(self)]


class Backing(StrEnum):
    """What stands behind the glass for the reflection shot."""

    MIRROR = "mirror"
    BLACK = "black"


class SplitBy(StrEnum):
    """What must never appear in two splits."""

    SCENE = "scene"
    LOCATION = "location"


class DepthUnit(StrEnum):
    """What one step of a 16-bit depth map stands for."""

    MILLIMETRE = "mm"
    STANFORD = "1/512"  # of a metre


def printable(text: str) -> str:
    """Return `text` without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def counted(number: int, noun: str) -> str:
    """Return '1 triplet' or '2,000 triplets'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def several(given: str | os.PathLike[str] | Sequence[Item]) -> list[str | os.PathLike[str] | Item]:
    """Take one name or path where a list of them is expected."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)
