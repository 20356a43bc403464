"""A photo's own pixels, in a file that holds nothing private and that any reader opens.

What is kept is listed; everything else goes, known or not.
"""

import struct
import zlib
from collections.abc import Iterator

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from .gpano import read_gpano, write_gpano
from .header import Orientation
from .image import Photo, encode_png

_SOS, _EOI = 0xDA, 0xD9
_JPEG_CODING = {*range(0xC0, 0xD0), _SOS, 0xDB, 0xDC, 0xDD}  # frames, tables and scans
_JFIF = b"JFIF\0\1\1\0\0\1\0\1\0\0"
_ICC = b"ICC_PROFILE\0"
_PNG_KEPT = {b"IHDR", b"PLTE", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"cICP", b"IDAT", b"IEND"}
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_PNG_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"


def stripped(photo: Photo, turns: int = 0) -> bytes:
    """Return JPEG or PNG that shows `photo` turned by `turns` anticlockwise quarter turns.

    JPEG and PNG keep their compressed pixels. Other formats become PNG, without loss.
    """
    header = photo.header
    with photo.decoding():
        if header.format in ("JPEG", "PNG"):
            rewrite = _jpeg if header.format == "JPEG" else _png
            exif = _exif(header.orientation.turned(turns))
            return b"".join(rewrite(photo.data, exif, header.profile))
    image = photo.decode().rotate(90 * turns, expand=True)
    profile = header.profile
    if image.mode == "CMYK":  # PNG has no such mode.
        image, profile = Image.fromarray(np.rot90(photo.pixels(), turns)), None
    return labelled(encode_png(image), profile=profile)


def labelled(
    data: bytes, exif: bytes | None = None, profile: bytes | None = None, xmp: bytes | None = None
) -> bytes:
    """Add metadata to a JPEG or PNG that `encode_jpeg` or `encode_png` has just made."""
    if data.startswith(b"\xff\xd8"):  # It goes after the JFIF segment, or after PNG's header.
        at, labels = 4 + int.from_bytes(data[4:6]), _jpeg_labels(exif, profile, xmp)
    else:
        at, labels = 33, _png_labels(exif, profile, xmp)
    return b"".join((data[:at], *labels, memoryview(data)[at:]))


def _exif(orientation: Orientation) -> bytes | None:
    exif = Image.Exif()
    exif[Base.Orientation] = orientation.exif
    return exif.tobytes() if orientation != Orientation() else None


def _gpano(xmp: bytes) -> bytes | None:
    """Return fresh XMP with only the fields that place a panorama on the sphere."""
    return write_gpano(fields) if (fields := read_gpano(xmp)) else None


def _segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def _chunk(kind: bytes, payload: bytes) -> bytes:
    return len(payload).to_bytes(4) + kind + payload + zlib.crc32(kind + payload).to_bytes(4)


def _jpeg_labels(exif: bytes | None, profile: bytes | None, xmp: bytes | None) -> Iterator[bytes]:
    if exif:
        yield _segment(0xE1, exif)
    if profile:
        parts = [profile[start : start + 65_000] for start in range(0, len(profile), 65_000)]
        for number, part in enumerate(parts, 1):
            yield _segment(0xE2, _ICC + bytes([number, len(parts)]) + part)
    if xmp:
        yield _segment(0xE1, _XMP + xmp)


def _png_labels(exif: bytes | None, profile: bytes | None, xmp: bytes | None) -> Iterator[bytes]:
    if profile:
        yield _chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))
    if exif:
        yield _chunk(b"eXIf", exif.removeprefix(b"Exif\0\0"))
    if xmp:
        yield _chunk(b"iTXt", _PNG_XMP + xmp)


def _jpeg(data: bytes, exif: bytes | None, profile: bytes | None) -> Iterator[bytes | memoryview]:
    segments = list(_jpeg_segments(data))
    yield b"\xff\xd8"
    # JFIF's presence tells a decoder that the colours are YCbCr. Its thumbnail is dropped.
    if any(marker == 0xE0 and body[4:9] == _JFIF[:5] for marker, body in segments):
        yield _segment(0xE0, _JFIF)
    yield from _jpeg_labels(exif, profile, None)
    for marker, body in segments:
        if marker in _JPEG_CODING:
            yield body
        elif marker == 0xEE and bytes(body[4:9]) == b"Adobe":
            yield _segment(marker, bytes(body[4:16]))
        elif marker == 0xE1 and bytes(body[4:]).startswith(_XMP) and (xmp := _gpano(bytes(body))):
            yield from _jpeg_labels(None, None, xmp)
    yield b"\xff\xd9"


def _jpeg_segments(data: bytes) -> Iterator[tuple[int, memoryview]]:
    """Yield each marker with its bytes, coded data included, up to the first image's end."""
    octets = np.frombuffer(data, np.uint8)
    starts = np.flatnonzero(octets[:-1] == 0xFF)
    codes = octets[starts + 1]
    # In coded data, FF 00 is a plain FF, and FF D0 to FF D7 are restarts. FF FF is padding.
    starts = starts[(codes != 0) & (codes != 0xFF) & (codes & 0xF8 != 0xD0)]

    def next_marker(position: int) -> int:
        index = starts.searchsorted(position)
        if index == len(starts):
            raise ValueError("the JPEG has no end")
        return int(starts[index])

    start = next_marker(2)
    while (marker := data[start + 1]) != _EOI:
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        following = next_marker(end)
        yield marker, memoryview(data)[start : following if marker == _SOS else end]
        start = following


def _png(data: bytes, exif: bytes | None, profile: bytes | None) -> Iterator[bytes | memoryview]:
    yield data[:8]
    start, kind = 8, b""
    while kind != b"IEND":
        kind, end = (
            data[start + 4 : start + 8],
            start + 12 + int.from_bytes(data[start : start + 4]),
        )
        if end > len(data):
            raise ValueError("the PNG has no end")
        if kind in _PNG_KEPT:
            yield memoryview(data)[start:end]
        elif kind == b"iTXt" and (xmp := _gpano(data[start:end])):
            yield from _png_labels(None, None, xmp)
        if kind == b"IHDR":
            yield from _png_labels(exif, profile, None)
        start = end
