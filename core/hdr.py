"""Radiance and OpenEXR files, which hold light itself, and the way from there to a picture."""

import io
import sys
import threading
from contextlib import ExitStack, redirect_stdout

import cv2
import numpy as np
import OpenEXR

from .arrays import RGB, Array, Size
from .colour import from_linear, to_gray
from .errors import UnreadableImageError
from .header import EXR, RADIANCE, hdr_sizes
from .image import Photo, require_size

HDR_SUFFIXES = {".hdr", ".exr"}
_BRIGHTEST = 1e12  # Infinity would spread through every sum that it enters.
_MIDDLE_GREY = 0.18


def is_hdr(photo: Photo) -> bool:
    return photo.data.startswith((RADIANCE, EXR))


def stated_size(photo: Photo) -> Size:
    """Return any picture's size from its header, or refuse one that is too large."""
    if photo.suffix not in HDR_SUFFIXES and not is_hdr(photo):
        return photo.header.size
    with photo.decoding():
        sizes = hdr_sizes(io.BytesIO(photo.data))
        if not sizes or 0 in sizes[0]:
            raise ValueError("no size is stated")
    require_size(photo.name, *sizes)
    return sizes[0]


def read_hdr(photo: Photo) -> Array:
    """Return float32 H×W×3, or H×W of a file with one channel. NaN and negatives become 0."""
    stated_size(photo)
    with photo.decoding():
        values = _exr(photo) if photo.data.startswith(EXR) else _radiance(photo.data)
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


class _Diversion:
    """Sends `print` to stderr while any thread is inside. Each one's own would undo another's."""

    def __init__(self) -> None:
        self._lock, self._inside, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            self._undo.enter_context(redirect_stdout(sys.stderr))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


_OFF_STDOUT = _Diversion()


def _exr(photo: Photo) -> Array:
    with _OFF_STDOUT:  # The library prints a warning about damage, where only results belong.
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
