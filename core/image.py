"""The one image reader: any photo file in, upright sRGB out."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePath
from typing import BinaryIO, Self

import cv2
import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError

from .arrays import RGB, Gray, Size
from .colour import to_srgb
from .errors import UnglassError, UnreadableImageError
from .files import digest
from .header import DAMAGE, SELF_ORIENTING, Header, hdr_sizes, heif_sizes, read_header
from .raw import RAW_SUFFIXES, develop, raw_size, read_raw_header

MAX_PIXELS = 250_000_000
LARGE_FILE_BYTES = 50_000_000  # Such a file's size in pixels is looked up before it is read.
DETAIL_PX = 1200
PHOTO_SUFFIXES = RAW_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".tif", ".tiff"),
    *(".heic", ".heif", ".hif", ".avif"),
}
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF", "HEIF")
_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND"}
# On photos, one filter and run-length matching pack as well as the defaults, in an eighth the time.
_PNG_OPTIONS = (
    *(cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_PAETH),
)
_JPEG_OPTIONS = (
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
_MAX_JPEG_PX = 65_500
_BAND_PX = 100_000
_TOO_LARGE = f"has more than {MAX_PIXELS // 10**6} megapixels. Reduce it first."
_DAMAGE = (*DAMAGE, cv2.error)

pillow_heif.register_heif_opener()
# Pillow refuses twice this as it opens a file, before WebP's decoder takes memory for a canvas.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # on flawed maker EXIF


class Photo:
    """The bytes of a picture's file, decoded only as far as they are needed.

    RAW is developed with `white_balance`, by default the one that the camera recorded.
    """

    def __init__(
        self, name: str, data: bytes, white_balance: tuple[float, ...] | None = None
    ) -> None:
        self.name, self.data, self._white_balance = name, data, white_balance

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        name = os.fspath(path)
        try:
            return cls(name, read_file(name))
        except OSError as error:
            cause = f"cannot be opened: {error.strerror}. Check the path."
            raise UnreadableImageError(name, cause) from error

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @property
    def is_raw(self) -> bool:
        return self.suffix in RAW_SUFFIXES

    @cached_property
    def digest(self) -> str:
        return digest(self.data)

    @cached_property
    def header(self) -> Header:
        with self.decoding():
            if self.is_raw:
                require_size(self.name, raw_size(self.data))
                return read_raw_header(self.data)
            header = read_header(self._open())
        require_size(self.name, header.size)  # Another library may have lifted Pillow's limit.
        return header

    @property
    def exif(self) -> Image.Exif:
        with self.decoding():
            if self.is_raw:  # Most begin as a TIFF does.
                (exif := Image.Exif()).load(self.data)
                return exif
            return Image.Image.getexif(self._open())  # The PNG plugin's own would decode it all.

    @cached_property
    def gray(self) -> Gray:
        """The picture's luma, halved until it is at most `DETAIL_PX` long."""
        return np.asarray(self._reduced.convert("L"))

    @cached_property
    def preview(self) -> RGB:
        """sRGB: the whole picture up to `DETAIL_PX`; of a larger one, a copy of 400 to 800 px."""
        small = self._reduced
        if small.size != self.header.size and max(small.size) > 800:
            half = fit(small.size, max(small.size) // 2)
            small = small.resize(half, Image.Resampling.BOX, reducing_gap=1)
        return np.asarray(to_srgb(small, self.header.profile))

    @cached_property
    def _reduced(self) -> Image.Image:
        long_side = max(self.header.size)
        while long_side > DETAIL_PX:  # A JPEG decoder halves almost for free.
            long_side = (long_side + 1) // 2
        return self.decode(long_side)

    def verify(self) -> None:
        """Raise `UnreadableImageError` unless the whole picture decodes."""
        _ = self._reduced

    def developed_like(self, other: "Photo") -> "Photo":
        """Return this photo with `other`'s white balance, if both are RAW and theirs differ."""
        balance = other.header.white_balance
        if balance and self.is_raw and balance != self.header.white_balance:
            return Photo(self.name, self.data, balance)
        return self

    def pixels(self, max_size: int | None = None) -> RGB:
        """Return upright uint8 sRGB, reduced so that the long side is at most `max_size`."""
        return as_array(to_srgb(self.decode(max_size), self.header.profile))

    def decode(self, max_size: int | None = None) -> Image.Image:
        """Return the upright, opaque, 8-bit picture, still in its own colour space."""
        header = self.header
        with self.decoding():
            if self.is_raw:
                half_size = max_size is not None and 2 * max_size <= max(header.size)
                balance = self._white_balance or header.white_balance
                image = Image.fromarray(develop(self.data, balance, half_size))
            else:
                image = self._open()
            size = fit(image.size, max_size)
            # Not for HEIC, where a draft is the embedded thumbnail.
            draft = image.draft(None, size) if header.format == "JPEG" else None
            image.load()
            image, box = _flatten(image), draft[1] if draft else (0, 0, *image.size)
            if box != (0, 0, *size):
                image = image.resize(size, box=box, reducing_gap=2)
        if header.format in SELF_ORIENTING:
            return image
        if header.orientation.mirrored:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        turns = header.orientation.turns
        return image.rotate(90 * turns, expand=True) if turns else image

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Turn whatever a decoder raises on bad bytes into a message that names this file."""
        try:
            yield
        except Image.DecompressionBombError as error:
            raise UnreadableImageError(self.name, _TOO_LARGE) from error
        except _DAMAGE as error:
            cause = "is cut short or damaged"
            if not self.data:
                cause = "is empty"
            elif isinstance(error, UnidentifiedImageError):
                cause = "is not a JPEG, PNG, HEIC, AVIF, TIFF, WebP or BMP picture"
            raise UnreadableImageError(self.name, f"{cause}. Copy or shoot it again.") from error

    def _open(self) -> Image.Image:
        for size in heif_sizes(self.data):  # libavif would call a huge picture no AVIF at all.
            require_size(self.name, size)
        stream = io.BytesIO(self.data)
        image = Image.open(stream, formats=_FORMATS)
        # A copy under way may be padded with zeros, which would decode as pixels.
        if self.data.rfind(_ENDINGS.get(str(image.format), b""), stream.tell()) < 0:
            raise EOFError
        return image


def read_image(path: str | os.PathLike[str], max_size: int | None = None) -> RGB:
    """Return the picture in a file as upright uint8 sRGB, at most `max_size` pixels long."""
    return Photo.open(path).pixels(max_size)


def read_file(path: str) -> bytes:
    """Return a file's bytes, unless it is a large picture with too many pixels."""
    with Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > LARGE_FILE_BYTES:
            require_stated_size(path, file)
            file.seek(0)
        return file.read()


def require_stated_size(name: str, file: BinaryIO) -> None:
    """Refuse a picture by its header. A RAW one is looked up at the path `name`."""
    try:
        if PurePath(name).suffix.lower() in RAW_SUFFIXES:
            require_size(name, raw_size(name))
        else:
            require_size(name, *hdr_sizes(file) or [Image.open(file, formats=_FORMATS).size])
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(name, _TOO_LARGE) from error
    except _DAMAGE:
        pass  # Whoever decodes it says what is wrong.


def require_size(name: str, *sizes: Size) -> None:
    """Refuse a file whose pictures have more than `MAX_PIXELS` in all."""
    if sum(width * height for width, height in sizes) > MAX_PIXELS:
        raise UnreadableImageError(name, _TOO_LARGE)


def encode_jpeg(image: RGB | Gray | Image.Image) -> bytes:
    """Encode at quality 95, without chroma subsampling. Pillow would hold the GIL meanwhile."""
    pixels = np.asarray(image)
    if max(pixels.shape) > _MAX_JPEG_PX:
        raise UnglassError(f"A JPEG has at most {_MAX_JPEG_PX:,} px a side. Give --format png.")
    return _encode(pixels, ".jpg", _JPEG_OPTIONS)


def encode_png(image: RGB | Gray | Image.Image) -> bytes:
    return _encode(np.asarray(image), ".png", _PNG_OPTIONS)


def as_array(image: Image.Image) -> RGB:
    """Copy RGB a band at a time. `np.array` goes through two more copies of the whole picture."""
    pixels, step = np.empty((image.height, image.width, 3), np.uint8), 1 + _BAND_PX // image.width
    for top in range(0, image.height, step):
        band = image.crop((0, top, image.width, min(top + step, image.height)))
        pixels[top : top + step] = np.asarray(band)
    return pixels


def fit(size: Size, max_size: int | None) -> Size:
    """Return `size` scaled down, never up, so that its long side is at most `max_size`."""
    scale = min(1, (max_size or max(size)) / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize(image: RGB, size: Size) -> RGB:
    same = image.shape[1::-1] == size
    return image if same else cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _encode(pixels: RGB | Gray, suffix: str, options: tuple[int, ...]) -> bytes:
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def _flatten(image: Image.Image) -> Image.Image:
    """Return 8-bit RGB, L or CMYK, with any transparency laid over white."""
    if image.mode[0] in "IF":  # Pillow would clip these at 255 instead of scaling them.
        levels = np.asarray(image) * (255 if image.mode == "F" else 1 / 257)
        return Image.fromarray(np.rint(levels).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")
