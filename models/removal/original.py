"""A user's picture: opened in its own colours, and saved again with what its file said."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from ...core.arrays import RGB, Array, size_of
from ...core.colour import to_gray, to_srgb
from ...core.errors import UnreadableImageError
from ...core.files import digest
from ...core.gpano import VIEWING, read_gpano, write_gpano
from ...core.hdr import is_hdr
from ...core.header import sound_tags
from ...core.image import Photo, as_array, encode_jpeg, encode_png
from ...core.panorama import NoPanoramaError, Panorama, locate, looks_spherical, read_panorama
from ...core.strip import labelled

_MARK = "unglass, from "
_MAIN_TAGS = (
    *(Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright, Base.ImageDescription),
    *(Base.XResolution, Base.YResolution, Base.ResolutionUnit),
)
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
    def open(cls, path: Path, is_panorama: bool | None) -> Self:
        """`is_panorama` settles a 2:1 picture without GPano, which its look otherwise does."""
        photo = Photo.open(path)
        if is_hdr(photo):
            sphere = read_panorama(photo)
            return cls(photo, sphere.pixels, sphere)
        image, profile = photo.decode(), photo.header.profile
        # RGB stays in its own profile, since sRGB would clip a phone's wider colours.
        if image.mode != "RGB" or (profile and profile[16:20] != b"RGB "):
            image, profile = to_srgb(image, profile), None
        pixels, panorama = as_array(image), None
        del image
        is_gray = _is_gray(pixels[::16, ::16]) and _is_gray(pixels)
        with suppress(NoPanoramaError):
            placement = locate(photo)
            is_panorama = looks_spherical(photo.gray) if is_panorama is None else is_panorama
            if is_panorama or read_gpano(photo.data):
                panorama = Panorama(pixels := placement.place(pixels), placement)
        return cls(photo, pixels, panorama, profile, is_gray)

    def is_stored_as(self, path: Path) -> bool:
        kind = "JPEG" if path.suffix == ".jpg" else "PNG"
        return not is_hdr(self.photo) and self.photo.header.format == kind

    def encode(self, image: Array, path: Path, *, with_tags: bool) -> bytes:
        """Return the file for `path`. A picture as large as `pixels` stands where those did."""
        xmp, profile = None, self.profile if image.ndim == 3 else None
        if self.panorama and size_of(image) == size_of(self.pixels):
            image, kept = self.panorama.placement.crop(image), read_gpano(self.photo.data, VIEWING)
            xmp = write_gpano(kept | self.panorama.placement.gpano)
        if self.is_gray and image.ndim == 3:  # An RGB profile needs three channels.
            image = np.dstack([to_gray(image)] * 3) if profile else to_gray(image)
        data = encode_jpeg(image) if path.suffix == ".jpg" else encode_png(image)
        exif = self._tags() if with_tags else Image.Exif()
        exif[Base.Software] = self._mark(data)
        return labelled(data, exif.tobytes(), profile, xmp)

    def has_made(self, data: bytes) -> bool:
        """Tell whether a file came from `encode`, and has not been edited since."""
        try:
            return sound_tags(Photo("", data).exif).get(Base.Software) == self._mark(data)
        except UnreadableImageError:
            return False

    def _mark(self, result: bytes) -> str:
        """A file's last bytes change with its pixels, and not with the tags that precede them."""
        return f"{_MARK}{self.photo.digest[:16]} as {digest(result[-32:])[:8]}"

    def _tags(self) -> Image.Exif:
        """Keep the camera, the time and the place. The pixels are upright now."""
        try:
            exif = _kept(self.photo.exif)
            exif.tobytes()
        except Exception:  # Pillow has no one error for a tag that it cannot read or write.
            return Image.Exif()
        return exif


def is_result(path: Path) -> bool:
    """Tell whether `Original.encode` made a file, of whatever picture."""
    with suppress(OSError), path.open("rb") as file:
        return _MARK.encode() in file.read(2**16)
    return False


def _is_gray(pixels: RGB) -> bool:
    return bool((pixels[..., 1:] == pixels[..., :1]).all())


def _kept(old: Image.Exif) -> Image.Exif:
    exif = Image.Exif()
    exif.update({tag: old[tag] for tag in _MAIN_TAGS if tag in old})
    for group in (IFD.Exif, IFD.GPSInfo):
        tags = old.get_ifd(group).items()
        if kept := {t: v for t, v in tags if t not in _STALE_TAGS and len(str(v)) < _MAX_TAG_BYTES}:
            exif[group] = kept
    return exif
