"""A virtual rig, made from the photos that scikit-image ships."""

import io
import time
from collections.abc import Iterable
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from ...core.arrays import RGB
from ...core.builtin import PHOTOS, builtin_photo
from ...core.colour import from_linear, to_linear
from ...core.errors import UnglassError
from ...core.files import digest
from ...core.geometry import warp
from ...core.header import Settings
from ...core.image import Photo
from ...core.words import Backing, Role
from ...dataset.triplet import Triplet
from ...dataset.workspace import Workspace
from .base import Camera, Cue, Dial, Exposure

SIZE = (640, 480)
MISHAPS = ("ok", "bump", "move", "drift")
BUMP_PX = (5.0, -3.0)
_DIALS = {
    "shutter": ("1/30", "1/60", "1/125", "1/250", "1/500"),
    "aperture": ("f/4", "f/5.6", "f/8", "f/11"),
    "ISO": ("100", "200", "400"),
}
_DEFAULT_DIALS = {"shutter": "1/125", "aperture": "f/8", "ISO": "100"}
_HANDS_S = 1.0  # so long after a shot, the rig is made ready for the next


class SimCamera(Camera):
    """`mishaps` says what spoils the first T of each triplet in turn; a retake is clean.

    A triplet's scene is in the names of its files, so it is the same after a restart.
    """

    name = "simulator"
    simulated = True

    def __init__(self, mishaps: Iterable[str] = ()) -> None:
        self.mishaps = list(mishaps)
        if unknown := set(self.mishaps) - set(MISHAPS):
            raise UnglassError(
                f"The simulator knows no mishap {min(unknown)!r}. Choose from "
                f"{', '.join(MISHAPS)}, as in --camera sim:ok,bump."
            )
        self._ready: list[Exposure] = []
        self._count, self._spoilt, self._noise = 0, "", np.random.default_rng()
        self._dials = dict(_DEFAULT_DIALS)
        self._cue = Cue(Role.BLENDED, "")
        self._framed: str | None = None  # the scene that live view has shown for the next triplet
        self._last: tuple[float, _Rig] | None = None

    def trigger(self, triplet: Triplet, role: Role) -> None:
        rig = self._rig(triplet, role)
        if role is Role.TRANSMISSION and self.mishaps and self._spoilt != triplet.id:
            self.mishaps, self._spoilt = self.mishaps[1:], triplet.id
        light, stops = _light(rig)
        noise = self._noise.standard_normal(light.shape, np.float32) * 0.002
        self._count, self._framed, self._last = self._count + 1, None, (time.monotonic(), rig)
        data = _jpeg(light + noise, _settings(self._dials), stops)
        self._ready.append(
            Exposure((Photo(f"SIM_{rig.scene}_{self._count}.jpg", data),), self._count)
        )

    def receive(self) -> Exposure | None:
        return self._ready.pop(0) if self._ready else None

    def preview(self) -> RGB:
        if self._last and time.monotonic() < self._last[0] + _HANDS_S:
            return _frame(self._last[1])
        if not (self._cue.triplet or self._framed):
            self._framed = self._noise.bytes(4).hex()
        return _frame(self._rig(self._cue.triplet or Triplet(id="", location=""), self._cue.step))

    def dials(self) -> dict[str, Dial]:
        return {name: Dial(self._dials[name], choices) for name, choices in _DIALS.items()}

    def turn(self, dial: str, value: str) -> None:
        self._dials[dial] = value

    def show(self, cue: Cue) -> None:
        self._cue = cue

    def _rig(self, triplet: Triplet, role: Role) -> "_Rig":
        shots = (*triplet.shots.values(), *triplet.aside)
        named = (shot.files[0].name.split("_")[1] for shot in shots)
        scene = next(named, self._framed or digest(triplet.id.encode())[:8])
        spoils = role is Role.TRANSMISSION and self.mishaps and self._spoilt != triplet.id
        stops = _settings(self._dials).brighter_than_ev(_settings(_DEFAULT_DIALS)) or 0
        mirror = role is Role.REFLECTION and triplet.backing != Backing.BLACK
        return _Rig(scene, role, mirror, self.mishaps[0] if spoils else "ok", stops)


def connect(mishaps: str, _: Workspace) -> SimCamera:
    return SimCamera(mishaps.split(",") if mishaps else ())


class _Rig(NamedTuple):
    scene: str
    role: Role
    mirror: bool
    mishap: str
    stops: float  # by the dials


def _settings(dials: dict[str, str]) -> Settings:
    return Settings(None, *(float(Fraction(value.removeprefix("f/"))) for value in dials.values()))


def _light(rig: _Rig) -> tuple[RGB, float]:
    """Return what the sensor gets, and by how many stops the shutter differs from its dial."""
    rng = np.random.default_rng(list(rig.scene.encode()))
    ahead, behind = (_scene(name) for name in rng.choice(PHOTOS, 2, replace=False))
    reflection = cv2.GaussianBlur(behind[:, ::-1], (0, 0), rng.uniform(1, 3))
    reflection = reflection * rng.uniform(0.1, 0.25) * (4 if rig.mirror else 1)
    lights = {Role.BLENDED: 0.9 * ahead + reflection, Role.REFLECTION: reflection}
    light = lights.get(rig.role, ahead)
    if rig.mishap == "bump":
        light = warp(light, np.column_stack([np.eye(2), BUMP_PX]))
    elif rig.mishap == "move":
        light = light.copy()
        light[260:400, 120:220] = _scene("retina.jpg")[170:310, 270:370]
    stops = -1 / 3 * rig.mirror - (rig.mishap == "drift")
    return light * 2 ** (rig.stops + stops), stops


@lru_cache(2)
def _frame(rig: _Rig) -> RGB:
    return from_linear(_light(rig)[0])


@cache
def _scene(name: str) -> RGB:
    photo = Photo(name, builtin_photo(name))
    framed = ImageOps.fit(Image.fromarray(photo.pixels()), SIZE)
    return to_linear(np.asarray(framed)) * 0.8  # with headroom for the reflection


def _jpeg(light: RGB, settings: Settings, stops: float) -> bytes:
    exif = Image.Exif()
    exif[Base.Model] = "unglass simulator"
    exif[IFD.Exif] = {
        Base.ExposureTime: (settings.exposure_s or 0) * 2**stops,
        Base.FNumber: settings.f_number,
        Base.ISOSpeedRatings: round(settings.iso or 0),
    }
    buffer = io.BytesIO()
    Image.fromarray(from_linear(light)).save(buffer, "JPEG", quality=92, exif=exif)
    return buffer.getvalue()
