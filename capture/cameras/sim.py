"""A virtual rig, made from the photos that scikit-image ships."""

import io
from collections.abc import Iterable
from importlib.resources import files

import cv2
import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from ...core.arrays import RGB
from ...core.colour import from_linear, to_linear
from ...core.errors import UnglassError
from ...core.geometry import warp
from ...core.image import Photo
from ...core.words import Backing, Role
from ...dataset.triplet import Triplet
from .base import Camera, Exposure

SIZE = (640, 480)
MISHAPS = ("ok", "bump", "move", "drift")
BUMP_PX = (5.0, -3.0)
_PHOTOS = (
    *("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "ihc.png"),
    *("motorcycle_left.png", "gravel.png"),
)


class SimCamera(Camera):
    """`mishaps` says what spoils the first T of each triplet in turn; a retake is clean.

    A triplet's scene follows from its id, so it is the same after a restart.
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

    def trigger(self, triplet: Triplet, role: Role) -> None:
        mishap = "ok"
        if role is Role.TRANSMISSION and self.mishaps and self._spoilt != triplet.id:
            mishap, self._spoilt = self.mishaps.pop(0), triplet.id
        light, stops = _light(triplet, role), 0.0
        if role is Role.REFLECTION and triplet.backing != Backing.BLACK:
            light, stops = light * 4, -1 / 3
        if mishap == "bump":
            light = warp(light, np.column_stack([np.eye(2), BUMP_PX]))
        elif mishap == "move":
            light[260:400, 120:220] = _scene("retina.jpg")[170:310, 270:370]
        elif mishap == "drift":
            stops = -1
        noise = self._noise.standard_normal(light.shape, np.float32) * 0.002
        self._count += 1
        photo = Photo(f"SIM_{self._count:04}.jpg", _jpeg(light * 2**stops + noise, 2**stops / 125))
        self._ready.append(Exposure((photo,), self._count))

    def receive(self) -> Exposure | None:
        return self._ready.pop(0) if self._ready else None


def _light(triplet: Triplet, role: Role) -> RGB:
    rng = np.random.default_rng(list(triplet.id.encode()))
    ahead, behind = (_scene(name) for name in rng.choice(_PHOTOS, 2, replace=False))
    reflection = cv2.GaussianBlur(behind[:, ::-1], (0, 0), rng.uniform(1, 3)) * rng.uniform(
        0.1, 0.25
    )
    lights = {Role.BLENDED: 0.9 * ahead + reflection, Role.REFLECTION: reflection}
    return lights.get(role, ahead)


def _scene(name: str) -> RGB:
    photo = Photo(name, (files("skimage") / "data" / name).read_bytes())
    framed = ImageOps.fit(Image.fromarray(photo.pixels()), SIZE)
    return to_linear(np.asarray(framed)) * 0.8  # with headroom for the reflection


def _jpeg(light: RGB, exposure_s: float) -> bytes:
    exif = Image.Exif()
    exif[Base.Model] = "unglass simulator"
    exif[IFD.Exif] = {Base.ExposureTime: exposure_s, Base.FNumber: 8.0, Base.ISOSpeedRatings: 100}
    buffer = io.BytesIO()
    Image.fromarray(from_linear(light)).save(buffer, "JPEG", quality=92, exif=exif)
    return buffer.getvalue()
