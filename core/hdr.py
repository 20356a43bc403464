"""Radiance and OpenEXR files, which hold light itself, and the way from there to a picture."""

import io
import re

import cv2
import numpy as np
import OpenEXR

from .arrays import RGB, Array, Size
from .colour import from_linear, to_gray
from .errors import UnreadableImageError
from .image import MAX_PIXELS, Photo

HDR_SUFFIXES = {".hdr", ".exr"}
_RADIANCE, _EXR = b"#?", b"v/1\x01"
_RADIANCE_SIZE = re.compile(rb"\n-Y +(\d{1,12}) +\+X +(\d{1,12})\s")
_BRIGHTEST = 1e12  # Infinity would spread through every sum that it enters.
_MIDDLE_GREY = 0.18


def is_hdr(photo: Photo) -> bool:
    return photo.data.startswith((_RADIANCE, _EXR))


def stated_size(photo: Photo) -> Size:
    """Return any picture's size from its header, or refuse one that is too large."""
    if photo.suffix not in HDR_SUFFIXES and not is_hdr(photo):
        return photo.header.size
    with photo.decoding():
        if photo.data.startswith(_EXR):
            parts = OpenEXR.File(io.BytesIO(photo.data), header_only=True).parts
            windows = (part.header["dataWindow"] for part in parts)
            sizes = [(last.astype(int) - first + 1).tolist() for first, last in windows]
        else:
            stated = _RADIANCE_SIZE.search(photo.data, 0, 2**16) if is_hdr(photo) else None
            sizes = [(int(stated[2]), int(stated[1]))] if stated else []
        if not sizes or 0 in sizes[0]:
            raise ValueError("no size is stated")
    if sum(width * height for width, height in sizes) > MAX_PIXELS:
        cause = f"has more than {MAX_PIXELS // 10**6} megapixels. Reduce it first."
        raise UnreadableImageError(photo.name, cause)
    return sizes[0][0], sizes[0][1]


def read_hdr(photo: Photo) -> Array:
    """Return float32 H×W×3, or H×W of a file with one channel. NaN and negatives become 0."""
    stated_size(photo)
    with photo.decoding():
        values = _exr(photo) if photo.data.startswith(_EXR) else _radiance(photo.data)
    values = np.fmax(values, 0, dtype=np.float32)
    return np.minimum(values, _BRIGHTEST, out=values)


def exposure_for(light: RGB) -> float:
    """Return the gain that a camera's meter would choose, which the sun hardly sways."""
    step = 1 + light.shape[1] // 512
    luma = to_gray(light[::step, ::step])
    luma = luma[luma > 0]
    if not luma.size:
        return 1.0
    typical = np.minimum(luma, np.quantile(luma, 0.9)).mean(dtype=float)
    return float(f"{1.5 * _MIDDLE_GREY / typical:.4g}")


def tone_mapped(light: RGB) -> RGB:
    """Turn exposed light into uint8 sRGB: linear in the shadows, and white from 3 or so."""
    return from_linear(np.tanh(light))


def _radiance(data: bytes) -> RGB:
    light = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if light is None:
        raise ValueError("it does not decode")
    return light[..., ::-1]


def _exr(photo: Photo) -> Array:
    parts = OpenEXR.File(io.BytesIO(photo.data), separate_channels=True).parts
    if not parts:  # The library drops a part that it cannot read.
        raise ValueError("it does not decode")
    planes = {name: channel.pixels for name, channel in parts[0].channels.items() if name != "A"}
    if planes.keys() >= {*"RGB"}:
        return np.dstack([planes[name] for name in "RGB"])
    if len(planes) != 1:
        cause = "has neither R, G and B nor just one channel. Save one layer of it as RGB."
        raise UnreadableImageError(photo.name, cause)
    return np.asarray(*planes.values())
