"""The one lazy sample, whatever its pictures are stored in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NoReturn, Self

import msgspec

from ..core.arrays import RGB
from ..core.errors import UnglassError, UnreadableImageError
from ..core.files import digest
from ..core.image import Photo
from ..core.report import Report
from ..core.words import Role


@dataclass(eq=False, slots=True)
class Picture:
    """An image file that has not been read yet."""

    name: str  # for messages, which may be published
    origin: str  # where the user finds it
    read: Callable[[], bytes]
    known: tuple[int, str] | None = None  # its length and digest, to which it is then held
    decoded: RGB | None = None  # its pixels, where it was made from them a moment ago

    @property
    def size(self) -> int:
        return self._identity[0]

    @property
    def digest(self) -> str:
        return self._identity[1]

    @property
    def _identity(self) -> tuple[int, str]:
        return self.known or self._identify(self.open())

    def open(self) -> Photo:
        try:
            photo = Photo(self.name, self.read())
        except OSError as error:
            cause = f"cannot be opened: {error.strerror or error}."
            raise UnreadableImageError(self.name, cause) from error
        except UnreadableImageError as error:  # It names a local path.
            raise UnreadableImageError(self.name, error.cause) from error.__cause__
        self._identify(photo)
        return photo

    def in_memory(self) -> Self:
        """Return a picture that needs no disk. An error still waits until it is opened."""
        try:
            return replace(self, read=partial(bytes, self.read()))
        except (OSError, UnglassError) as error:
            return replace(self, read=partial(_raise, error))

    def _identify(self, photo: Photo) -> tuple[int, str]:
        self.known = self.known or (len(photo.data), photo.digest)
        if photo.digest != self.known[1]:
            raise UnglassError(
                f"{self.origin} has changed or decayed. Run the command again; if this message "
                "returns, restore the file from a backup or leave its sample out."
            )
        return self.known


def _raise(error: Exception) -> NoReturn:
    raise error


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
    glass_yaw_deg: float | None = None
    glass_pitch_deg: float | None = None
    glass_fov_deg: float | None = None


@dataclass(frozen=True, slots=True)
class Sample:
    id: str
    pictures: dict[Role, Picture]  # A role that is absent is left out; `report` says if it is lost.
    metadata: Metadata = field(default_factory=Metadata)
    report: Report = field(default_factory=Report)
    split: str | None = None
    captured: bool = False  # Its pictures are the camera's own files, in a capture store.
    scene_apart: bool = False
    mask: Picture | None = None  # of a panorama: white where the glass is

    @property
    def scene(self) -> str:
        return self.metadata.scene or self.id

    @property
    def pose(self) -> tuple[float, float] | None:
        """The yaw and pitch that face a panorama's glass, where they are known."""
        yaw, pitch = self.metadata.glass_yaw_deg, self.metadata.glass_pitch_deg
        return None if yaw is None or pitch is None else (yaw, pitch)

    @property
    def version(self) -> str:
        """A name for its pictures, which changes with any of them."""
        digests = (self.pictures[role].digest if role in self.pictures else "" for role in Role)
        return digest(",".join(digests).encode())[:16]

    @property
    def view(self) -> Picture | None:
        """The picture that shows the scene best."""
        return self.pictures.get(Role.TRANSMISSION) or self.pictures.get(Role.BLENDED)

    def photos(self) -> dict[Role, Photo]:
        return {role: self.pictures[role].open() for role in Role if role in self.pictures}

    def in_memory(self) -> Self:
        pictures = {role: picture.in_memory() for role, picture in self.pictures.items()}
        return replace(self, pictures=pictures, mask=self.mask and self.mask.in_memory())

    def with_metadata(self, **fields: object) -> Self:
        return replace(self, metadata=msgspec.structs.replace(self.metadata, **fields))


@dataclass(frozen=True)
class LeftOut:
    """Something in a source that is not among its samples."""

    id: str
    reason: str
    detail: str = ""

    @property
    def why(self) -> str:
        return {
            "flagged": "failed a check; accept in `capture review`, or pass --keep-flagged",
            "discarded": "discarded; restore in `capture review`",
            "simulated": "simulated, and never put beside real ones",
            "unreadable": "a file is missing or cannot be read",
            "absent": "listed, but not among the photos",
            "twin": "the same shot in another format",
            "tiny": "too small to blend",
            "unpaired": "its name gives it no role in a sample",
            "packed": "an archive within the data; unpack it",
            "repeated": "in two of the sources, and kept once",
        }.get(self.reason, self.reason)
