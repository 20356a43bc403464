"""Colour profiles, and the way between sRGB and linear light."""

import io
import struct
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from .arrays import RGB, Array, Gray

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_LINEAR = _LINEAR.astype(np.float32)
_LIGHTS = np.arange(2**16) / (2**16 - 1)  # In the shadows, a step is a twentieth of a level.
_ENCODED = np.where(_LIGHTS <= 0.0031308, _LIGHTS * 12.92, 1.055 * _LIGHTS ** (1 / 2.4) - 0.055)
_ENCODED = np.rint(_ENCODED * 255).astype(np.uint8)


def to_linear(image: RGB) -> RGB:
    """Turn uint8 sRGB into float32 linear light."""
    return cv2.LUT(image, _LINEAR)


def from_linear(light: Array) -> RGB:
    """Turn linear light into uint8 sRGB, clipping as a sensor does."""
    light = np.clip(light, 0, 1, dtype=np.float32)
    steps = cv2.addWeighted(light, 2**16 - 1, light, 0, 0, dtype=cv2.CV_16U)
    return cv2.LUT(steps, _ENCODED).reshape(light.shape)


def to_gray(image: RGB) -> Gray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Return an RGB, L or CMYK image as sRGB. With no usable profile, sRGB is assumed."""
    if profile and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def is_srgb(profile: bytes | None) -> bool:
    """Tell whether RGB under this profile needs no conversion."""
    return not (profile and _transform(profile, "RGB"))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        srgb = ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB")
    except ImageCms.PyCMSError:  # Viewers, too, ignore a profile that is broken or does not fit.
        return None
    # The many makes of sRGB profile differ by rounding alone, and must leave pixels as they are.
    probe = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    before = Image.fromarray(probe).convert(mode)
    change = np.asarray(transform.apply(before), int) - np.asarray(before.convert("RGB"))
    return transform if np.abs(change).mean() > 0.5 else None


def _matrix_profile(name: str, colorants: list[list[float]], curve: list[float]) -> bytes:
    """Write an ICC v4 display profile from D50 colorants and a parametric tone curve."""

    def fixed(numbers: list[float]) -> bytes:
        return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)

    d50 = fixed([0.9642, 1.0, 0.8249])
    label = name.encode("utf-16-be")
    text = struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(label), 28) + label
    tags = {b"desc": text, b"cprt": text, b"wtpt": b"XYZ \0\0\0\0" + d50}
    for channel, colorant in zip((b"r", b"g", b"b"), colorants, strict=True):
        tags[channel + b"XYZ"] = b"XYZ \0\0\0\0" + fixed(colorant)
        kind = 0 if len(curve) == 1 else 3
        tags[channel + b"TRC"] = struct.pack(">4s4xH2x", b"para", kind) + fixed(curve)
    start, table, body = 132 + 12 * len(tags), b"", b""
    for signature, tag in tags.items():
        table += struct.pack(">4sII", signature, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    header = struct.pack(">I4xI12s12x4s28x", start + len(body), 4 << 24, b"mntrRGB XYZ ", b"acsp")
    return (header + d50).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


# Cameras often name these two spaces, in EXIF or in HEIC's colour box, and embed no profile.
ADOBE_RGB = _matrix_profile(
    "Compatible with Adobe RGB (1998)",
    [[0.60974, 0.31111, 0.01947], [0.20528, 0.62567, 0.06087], [0.14919, 0.06322, 0.74457]],
    [563 / 256],
)
DISPLAY_P3 = _matrix_profile(
    "Display P3",
    [[0.51512, 0.24120, -0.00105], [0.29198, 0.69225, 0.04189], [0.15710, 0.06657, 0.78407]],
    [2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045],
)
