"""The one lazy sample, whatever its pictures are stored in."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import msgspec

from ..core.errors import UnglassError
from ..core.image import Photo
from ..core.report import Report
from ..core.words import Role


class Picture(Protocol):
    """An image file that has not been read yet."""

    @property
    def size(self) -> int:
        """Its length in bytes."""

    @property
    def digest(self) -> str:
        """A name for its content."""

    def open(self) -> Photo: ...


@dataclass(frozen=True)
class KnownFile:
    """A picture on disk whose content is known beforehand, and is held to that."""

    path: Path
    size: int
    digest: str

    def open(self) -> Photo:
        photo = Photo.open(self.path)
        if photo.digest != self.digest:
            raise UnglassError(
                f"{self.path} has changed or decayed. Run the command again; if this message "
                "returns, restore the file from a backup or exclude it in `capture review`."
            )
        return photo


class Metadata(msgspec.Struct, frozen=True):
    """What is known of a sample besides its pixels. All of it is published."""

    reflection_kind: str | None = None
    scene: str | None = None
    location: str | None = None
    source: str | None = None
    subset: str | None = None
    simulated: bool = False
    projection: str = "flat"
    glass_mm: float | None = None
    accepted: bool = False
    tags: tuple[str, ...] = ()
    synthesis: str | None = None


@dataclass(frozen=True)
class Sample:
    id: str
    pictures: dict[Role, Picture]
    metadata: Metadata = field(default_factory=Metadata)
    report: Report = field(default_factory=Report)
    split: str | None = None

    def photos(self) -> dict[Role, Photo]:
        return {role: picture.open() for role, picture in self.pictures.items()}
