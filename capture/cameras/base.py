"""The interface that every camera has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ...core.errors import UnglassError
from ...core.image import Photo
from ...core.words import Role
from ...dataset.triplet import Triplet


class CameraError(UnglassError):
    """Trouble that the session reports and outlives."""


@dataclass(frozen=True)
class Exposure:
    """The files from one press of the shutter."""

    photos: tuple[Photo, ...]
    number: int  # A RAW or JPEG that comes late follows under the same number.
    queued: bool = False  # It was shot before the last one was handed over, so it is no retake.


class Camera(ABC):
    name: str
    simulated = False
    pushes = False  # It is fired from elsewhere, and `trigger` does nothing.

    @abstractmethod
    def trigger(self, triplet: Triplet, role: Role) -> None:
        """Fire the shutter for `role`."""

    @abstractmethod
    def receive(self) -> Exposure | None:
        """Hand over the oldest exposure that is complete. Do not wait for one."""

    def earlier_files(self, since: float) -> list[str]:
        """Name the files that came after the Unix time `since`, but before this session."""
        return []
