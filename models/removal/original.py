"""A user's picture: opened in its own colours, and saved again with what its file said."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from ...core.arrays import RGB, Array, size_of
from ...core.colour import to_gray
from ...core.errors import UnreadableImageError
from ...core.files import digest
from ...core.gpano import VIEWING, read_gpano, write_gpano
from ...core.hdr import is_hdr
from ...core.image import Photo, encode_jpeg, encode_png
from ...core.panorama import NoPanoramaError, Panorama, locate, read_panorama
from ...core.strip import labelled

_MAIN_TAGS = Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright
# These describe the old file, or point into it.
_STALE_TAGS = Base.MakerNote, Base.ExifImageWidth, Base.ExifImageHeight, IFD.Interop
_MAX_TAG_BYTES = 4000  # A JPEG has 64 kB for all of them.


@dataclass(frozen=True)
class Original:
    photo: Photo
    pixels: RGB  # upright; of a panorama, the whole sphere
    panorama: Panorama | None
    profile: bytes | None = None
    is_gray: bool = False

    @classmethod
    def open(cls, path: Path, expect_panorama: bool) -> Self:
        """Leave RGB in its own profile, since sRGB would clip a phone's wider colours."""
        photo = Photo.open(path)
        if is_hdr(photo):
            panorama = read_panorama(photo)
            return cls(photo, panorama.pixels, panorama)
        image = photo.decode()
        is_rgb = image.mode == "RGB"
        pixels, profile = (
            (np.array(image), photo.header.profile) if is_rgb else (photo.pixels(), None)
        )
        try:
            placement = locate(photo, expected=expect_panorama)
        except NoPanoramaError:
            return cls(photo, pixels, None, profile, image.mode == "L")
        sphere = placement.place(pixels)
        return cls(photo, sphere, Panorama(sphere, placement), profile, image.mode == "L")

    def is_stored_as(self, path: Path) -> bool:
        kind = "JPEG" if path.suffix == ".jpg" else "PNG"
        return not is_hdr(self.photo) and self.photo.header.format == kind

    def encode(self, image: Array, path: Path) -> bytes:
        """Return the file for `path`. A picture as large as `pixels` stands where those did."""
        xmp = None
        if self.panorama and size_of(image) == size_of(self.pixels):
            image, kept = self.panorama.placement.crop(image), read_gpano(self.photo.data, VIEWING)
            xmp = write_gpano(kept | self.panorama.placement.gpano)
        image = to_gray(image) if self.is_gray and image.ndim == 3 else image
        data = encode_jpeg(Image.fromarray(image)) if path.suffix == ".jpg" else encode_png(image)
        return labelled(data, self._exif(), self.profile if image.ndim == 3 else None, xmp)

    def _exif(self) -> bytes:
        """Keep the camera, the time and the place. The pixels are upright now."""
        try:
            exif = _kept(self.photo.exif)
            exif.tobytes()
        except Exception:  # Pillow has no one error for a tag that it cannot read or write.
            exif = Image.Exif()
        exif[Base.Software] = _mark(self.photo.data)
        return exif.tobytes()


def is_result(data: bytes, source: bytes) -> bool:
    """Tell whether a file is `source`, or was made of it by `Original.encode`."""
    try:
        return data == source or Photo("", data).exif.get(Base.Software) == _mark(source)
    except UnreadableImageError:
        return False


def _mark(source: bytes) -> str:
    return f"unglass, from {digest(source)[:16]}"


def _kept(old: Image.Exif) -> Image.Exif:
    exif = Image.Exif()
    exif.update({tag: old[tag] for tag in _MAIN_TAGS if tag in old})
    for group in (IFD.Exif, IFD.GPSInfo):
        tags = old.get_ifd(group).items()
        if kept := {t: v for t, v in tags if t not in _STALE_TAGS and len(str(v)) < _MAX_TAG_BYTES}:
            exif[group] = kept
    return exif
