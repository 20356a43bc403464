"""What a picture's file says about it, read without decoding a pixel."""

import math
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

import msgspec
from PIL import Image
from PIL.ExifTags import IFD, Base, Interop

from .arrays import Size
from .colour import ADOBE_RGB, DISPLAY_P3

DAMAGE = (  # what Pillow raises on bad bytes, on purpose or not
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(TypeError, LookupError, ArithmeticError, struct.error),
)
RADIANCE, EXR = b"#?", b"v/1\x01"  # how those files begin
_RADIANCE_SIZE = re.compile(rb"\n-Y +(\d{1,12}) +\+X +(\d{1,12})\s")
_HEIF_SIZE = re.compile(rb"(?s)\0\0\0\x14ispe\0{4}(.{8})")


class Settings(msgspec.Struct, frozen=True):
    """The camera and its exposure: all that is ever taken from EXIF."""

    camera: str | None = None
    exposure_s: float | None = None
    f_number: float | None = None
    iso: float | None = None
    focal_mm: float | None = None

    def brighter_than_ev(self, other: "Settings") -> float | None:
        """Return how many stops more light this takes in, going by what both of them state."""
        pairs = (
            (self.exposure_s, other.exposure_s, 1),
            (self.iso, other.iso, 1),
            (self.f_number, other.f_number, -2),
        )
        stops = [power * math.log2(mine / its) for mine, its, power in pairs if mine and its]
        return round(sum(stops), 3) if stops else None


@dataclass(frozen=True)
class Orientation:
    """How stored pixels become upright: mirror left to right, then turn anticlockwise."""

    mirrored: bool = False
    turns: int = 0

    @classmethod
    def from_exif(cls, code: object) -> Self:
        return next((cls(*key) for key, known in _EXIF_CODES.items() if known == code), cls())

    @property
    def exif(self) -> int:
        return _EXIF_CODES[self.mirrored, self.turns]

    def turned(self, turns: int) -> "Orientation":
        return Orientation(self.mirrored, (self.turns + turns) % 4)


_EXIF_CODES = {
    (mirrored, turns): code
    for mirrored, codes in ((False, (1, 8, 3, 6)), (True, (2, 5, 4, 7)))
    for turns, code in enumerate(codes)
}
# These decoders hand over pixels that are upright already.
SELF_ORIENTING = ("HEIF", "TIFF", "RAW")


@dataclass(frozen=True)
class Header:
    format: str  # JPEG, PNG, HEIF, RAW, …, whatever the file's name says
    mode: str  # as Pillow names it
    size: Size  # upright
    orientation: Orientation
    settings: Settings
    taken: str | None = None  # sorts by time among one camera's shots
    profile: bytes | None = None
    white_balance: tuple[float, ...] | None = None  # RAW only


def read_header(image: Image.Image) -> Header:
    kind = "JPEG" if image.format == "MPO" else str(image.format)
    tags = exif_tags(image)
    code = image.info.get("original_orientation") if kind == "HEIF" else tags.get(Base.Orientation)
    orientation = Orientation.from_exif(code)
    sideways = orientation.turns % 2 and kind not in SELF_ORIENTING
    taken = text(tags.get(Base.DateTimeOriginal))
    return Header(
        format=kind,
        mode=image.mode,
        size=(image.height, image.width) if sideways else image.size,
        orientation=orientation,
        settings=Settings(
            camera=camera_name(tags),
            exposure_s=positive(tags.get(Base.ExposureTime)),
            f_number=positive(tags.get(Base.FNumber)),
            iso=positive(tags.get(Base.ISOSpeedRatings)),
            focal_mm=positive(tags.get(Base.FocalLength)),
        ),
        taken=f"{taken}.{text(tags.get(Base.SubsecTimeOriginal))}" if taken else None,
        profile=image.info.get("icc_profile") or _named_profile(image, tags),
    )


def hdr_sizes(file: BinaryIO) -> list[Size]:
    """Return the size of each picture in a Radiance or OpenEXR file. Other files have none."""
    start = file.read(2**16)
    if start.startswith(EXR):
        import OpenEXR  # Most runs meet no such file.

        file.seek(0)
        windows = (part.header["dataWindow"] for part in OpenEXR.File(file, header_only=True).parts)
        return [tuple((last.astype(int) - first + 1).tolist()) for first, last in windows]
    stated = start.startswith(RADIANCE) and _RADIANCE_SIZE.search(start)
    return [(int(stated[2]), int(stated[1]))] if stated else []


def heif_sizes(data: bytes) -> list[Size]:
    """Return the sizes that a HEIC or AVIF file states: of its picture, tiles and thumbnails."""
    stated = _HEIF_SIZE.findall(data, 0, 2**16) if data[4:8] == b"ftyp" else []
    return [struct.unpack(">II", size) for size in stated]


def exif_tags(image: Image.Image) -> dict[int, Any]:
    """Return the main, Exif and interoperability tags. Damaged EXIF does not spoil a picture."""
    tags: dict[int, Any] = {}
    with suppress(*DAMAGE):
        # The PNG plugin's own method would decode every pixel in search of a late chunk.
        exif = Image.Image.getexif(image)
        tags |= sound_tags(exif)
        tags |= exif.get_ifd(IFD.Exif)
        if IFD.Interop in tags:
            tags |= exif.get_ifd(IFD.Interop)
    return tags


def sound_tags(exif: Image.Exif) -> dict[int, Any]:
    """Read the main tags one by one, so that a damaged one does not take the orientation along."""
    tags = {}
    for tag in exif:
        with suppress(*DAMAGE):
            tags[tag] = exif[tag]
    return tags


def camera_name(tags: dict[int, Any]) -> str | None:
    make, model = text(tags.get(Base.Make)), text(tags.get(Base.Model))
    repeats_make = model.lower().startswith(make.lower().partition(" ")[0])
    return (model if repeats_make else f"{make} {model}".strip()) or None


def text(value: object) -> str:
    return value.partition("\0")[0].strip() if isinstance(value, str) else ""


def positive(value: Any) -> float | None:
    """Return a tag's number. Cameras write 0 or 0/0 for what they do not know."""
    try:
        number = float(value[0] if isinstance(value, tuple) else value)
    except (TypeError, ValueError, IndexError):
        return None
    return float(f"{number:.6g}") if 0 < number < math.inf else None


def _named_profile(image: Image.Image, tags: dict[int, Any]) -> bytes | None:
    if tags.get(Interop.InteropIndex) == "R03" and tags.get(Base.ColorSpace) != 1:
        return ADOBE_RGB
    return DISPLAY_P3 if image.info.get("nclx_profile", {}).get("color_primaries") == 12 else None
