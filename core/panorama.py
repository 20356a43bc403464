"""The one panorama reader: a whole or cropped sphere in, a whole sphere out."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from .arrays import RGB, Array, Gray, Size
from .errors import UnglassError
from .gpano import read_gpano
from .hdr import exposure_for, is_hdr, read_hdr, stated_size, tone_mapped
from .image import MAX_PIXELS, Photo, fit, resize
from .sphere import Vectors, pixels

_ROUNDING = 0.01  # how far resizing may have bent an aspect ratio
_GPANO_SIZES = (
    *("FullPanoWidthPixels", "FullPanoHeightPixels"),
    *("CroppedAreaImageWidthPixels", "CroppedAreaImageHeightPixels"),
    *("CroppedAreaLeftPixels", "CroppedAreaTopPixels"),
)


class NoPanoramaError(UnglassError):
    """A picture that can be read, but does not show a sphere."""


@dataclass(frozen=True)
class Placement:
    """Where a picture lies on its sphere, in pixels. It may reach across the seam."""

    sphere: Size
    size: Size
    corner: tuple[int, int] = (0, 0)  # left, top

    @property
    def is_whole(self) -> bool:
        return self.size == self.sphere

    @property
    def gpano(self) -> dict[str, object]:
        """The fields by which viewers open the picture as a sphere."""
        sizes = zip(_GPANO_SIZES, (*self.sphere, *self.size, *self.corner), strict=True)
        kind = {"ProjectionType": "equirectangular", "UsePanoramaViewer": "True"}
        return {**kind, **dict(sizes)}

    def scaled(self, size: Size) -> Self:
        """Return the placement of the same picture at another size."""
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        width = round(self.sphere[0] * x)
        height = size[1] if self.size[1] == self.sphere[1] else max(width // 2, size[1])
        corner = round(self.corner[0] * x) % width, min(round(self.corner[1] * y), height - size[1])
        return type(self)((width, height), size, corner)

    def within(self, max_size: int | None) -> Self:
        """Return the placement on a sphere that is at most `max_size` wide."""
        limit = max_size and max(1, max(self.size) * max_size // self.sphere[0])
        return self.scaled(fit(self.size, limit))

    def place(self, picture: Array) -> Array:
        """Return the whole sphere, with zeros where there is no picture."""
        if self.is_whole:
            return picture
        sphere = np.zeros(self.sphere[::-1] + picture.shape[2:], picture.dtype)
        sphere[self._index] = picture
        return sphere

    def crop(self, sphere: Array) -> Array:
        """Undo `place`."""
        return sphere if self.is_whole else sphere[self._index]

    def covers(self, vectors: Vectors) -> Array:
        """Tell for each direction whether it can be sampled from the picture alone."""
        columns, rows = pixels(vectors, self.sphere)
        across = (columns - self.corner[0]) % self.sphere[0] <= self.size[0] - 1
        down = rows.clip(0, self.sphere[1] - 1) - self.corner[1]
        inside = (across | (self.size[0] == self.sphere[0])) & (down >= 0)
        return np.asarray(inside & (down <= self.size[1] - 1))

    @property
    def _index(self) -> tuple[slice, Array]:
        (left, top), (width, height) = self.corner, self.size
        return slice(top, top + height), np.arange(left, left + width) % self.sphere[0]


@dataclass(frozen=True)
class Panorama:
    pixels: RGB  # the whole sphere in uint8 sRGB; black where there is no picture
    placement: Placement
    light: RGB | None = None  # of an HDR source: what `tone_mapped` made `pixels` of
    exposure: float | None = None  # `light` ÷ the file's values

    @classmethod
    def of_light(cls, light: RGB, placement: Placement) -> Self:
        exposure = exposure_for(light)
        light = placement.place(light * np.float32(exposure))
        bands = np.array_split(light, 1 + len(light) // 32)  # These stay in the cache.
        return cls(np.concatenate([*map(tone_mapped, bands)]), placement, light, exposure)


def read_panorama(photo: Photo, max_size: int | None = None) -> Panorama:
    """Return the sphere in a photo, HDR or EXR file, at most `max_size` pixels wide."""
    placement = locate(photo, max_size)
    if not is_hdr(photo):
        picture = resize(photo.pixels(max(placement.size)), placement.size)
        return Panorama(placement.place(picture), placement)
    light = resize(read_hdr(photo), placement.size)
    return Panorama.of_light(light if light.ndim == 3 else np.dstack([light] * 3), placement)


def locate(photo: Photo, max_size: int | None = None) -> Placement:
    """Return where a picture lies on the sphere, or raise `NoPanoramaError`."""
    size = stated_size(photo)
    stated = _stated_placement(photo)
    if stated and same_shape(size, stated.size):
        placement = stated.scaled(size)  # Editors resize a picture and leave its GPano alone.
    elif stated:
        raise NoPanoramaError(
            f"{photo.name} is {size[0]}×{size[1]}, but its GPano describes a picture of "
            f"{stated.size[0]}×{stated.size[1]}, so it was cropped since. Use the original."
        )
    elif same_shape(size, (2, 1)) and not _is_wide_photo(photo):
        placement = Placement(size, size)
    else:
        raise NoPanoramaError(
            f"{photo.name} ({size[0]}×{size[1]}) is no 360° panorama. One is equirectangular: "
            "twice as wide as high, with ends that meet, or cropped as its GPano metadata says. "
            "Export it so, or leave it out."
        )
    placement = placement.within(max_size)
    if math.prod(placement.sphere) > MAX_PIXELS:
        raise UnglassError(
            f"{photo.name} is part of a sphere of more than {MAX_PIXELS // 10**6} megapixels. "
            "Reduce it first."
        )
    return placement


def looks_spherical(gray: Gray) -> bool:
    """A sphere's two ends meet, and its first and last rows each show little more than a point."""
    steps = _column_steps(gray)
    top, middle, bottom = gray[[0, len(gray) // 2, -1]].std(axis=1)
    beside = np.roll(steps, 4)[:9].mean()
    return bool(steps[0] < 3 * (beside + 0.5) and max(top, bottom) < 0.8 * (middle + 1))


def same_shape(a: Size, b: Size) -> bool:
    """Tell whether one size could be the other, resized."""
    height = a[0] * b[1] / b[0]
    return abs(a[1] - height) <= max(_ROUNDING * height, 0.5)


def _stated_placement(photo: Photo) -> Placement | None:
    fields = read_gpano(photo.data)
    try:
        width, height, across, down, left, top = (round(float(fields[n])) for n in _GPANO_SIZES)
    except (KeyError, ValueError, OverflowError):
        return None
    if abs(height - width / 2) > 1:  # Some apps call a band about the horizon the full panorama.
        height, top = width // 2, top + (width // 2 - height) // 2
    fits = 0 < across <= width < 2**31 and 0 <= top < top + down <= height
    if fits and fields.get("ProjectionType") == "equirectangular":
        return Placement((width, height), (across, down), (left % width, top))
    return None


def _is_wide_photo(photo: Photo) -> bool:
    """Phones also shoot at 18:9. Such a picture names a lens, and its two ends do not meet."""
    if is_hdr(photo) or not photo.header.settings.focal_mm:
        return False
    steps = _column_steps(photo.gray)
    return bool(steps[0] > 2 * np.quantile(steps, 0.99))


def _column_steps(gray: Gray) -> Array:
    """Return how far each column differs from the one before. The first follows the last."""
    steps: Array = cv2.absdiff(gray, np.roll(gray, 1, axis=1)).mean(axis=0)
    return steps
