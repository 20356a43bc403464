"""The forms in which a sample's pictures go into a dataset."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import msgspec
import numpy as np

from ..core.arrays import RGB, size_of
from ..core.checks import developed_alike
from ..core.files import digest
from ..core.geometry import rescale, shared_region, warp
from ..core.image import Photo, encode_jpeg, encode_png, resize
from ..core.metrics import psnr, ssim
from ..core.sphere import view
from ..core.strip import stripped
from ..core.words import Role
from .sample import Sample

CAPTURE_MAX_SIZE = 1024
Scores = tuple[float, float]  # the PSNR and SSIM of doing nothing


@dataclass(frozen=True)
class Config:
    """`default` reduces and aligns captures, and other samples if asked. `full` does neither."""

    name: str = "default"
    max_size: int | None = None
    align: bool = False

    def render(self, sample: Sample) -> dict[Role, bytes]:
        """Return each picture as JPEG or PNG."""
        photos, (max_size, align) = developed_alike(sample.photos()), self.steps(sample.captured)
        if align or (max_size and any(max(p.header.size) > max_size for p in photos.values())):
            encode = encode_jpeg if sample.captured else encode_png
            return {role: encode(image) for role, image in self.pixels(sample, photos).items()}
        turns = sample.report.turns if sample.captured else {}
        return {role: stripped(photo, turns.get(role, 0)) for role, photo in photos.items()}

    def pixels(self, sample: Sample, photos: Mapping[Role, Photo]) -> dict[Role, RGB]:
        """Return some of a sample's photos, I and T among them, as they are before encoding."""
        max_size, align = self.steps(sample.captured)
        turns = sample.report.turns if sample.captured or align else {}
        images = {
            r: np.rot90(photo.pixels(max_size), turns.get(r, 0)) for r, photo in photos.items()
        }
        size = size_of(images[Role.BLENDED])
        if align:
            images = {role: resize(image, size) for role, image in images.items()}
        if align and sample.report.matrix and not sample.pose:
            full_size = photos[Role.BLENDED].header.size
            matrix = rescale(np.array(sample.report.matrix), full_size, size)
            # Cubic, since linear would leave T softer than I.
            images[Role.TRANSMISSION] = warp(images[Role.TRANSMISSION], matrix, cv2.INTER_CUBIC)
            images = {role: image[shared_region(matrix, size)] for role, image in images.items()}
        return images

    def mask(self, sample: Sample) -> bytes | None:
        """Return a panorama's mask, as large as its other pictures."""
        if not sample.mask:
            return None
        photo = sample.mask.open()
        return encode_png(photo.decode(self.max_size)) if self.max_size else stripped(photo)

    def scores(self, sample: Sample, images: Mapping[Role, bytes]) -> Scores | None:
        if self.name != "default" or Role.TRANSMISSION not in images:
            return None
        a, b = (Photo(role, images[role]).pixels() for role in (Role.BLENDED, Role.TRANSMISSION))
        if sample.pose:
            a, b = view(a, *sample.pose), view(b, *sample.pose)
        if a.shape != b.shape or min(a.shape[:2]) < 7 or math.isinf(decibels := psnr(a, b)):
            return None
        return round(decibels, 5), round(ssim(a, b), 6)

    def key(self, sample: Sample) -> str:
        """Return a name for all that decides what `render` gives."""
        inputs = self, sample.version, sample.captured, sample.report.matrix, sample.report.turns
        return digest(msgspec.json.encode(inputs, order="deterministic"))[:16]

    def describe(self, captured: bool) -> str:
        max_size, align = self.steps(captured)
        if not (max_size or align):
            return "the source's own pixels, never warped, as JPEG or PNG"
        words = [
            "upright sRGB",
            max_size and f"at most {max_size} px long",
            align and "T warped onto I, all cropped to what they share",
            "JPEG 95 without chroma subsampling" if captured else "with no further loss",
        ]
        return ", ".join(word for word in words if word)

    def steps(self, captured: bool) -> tuple[int | None, bool]:
        """Return the size to reduce to, and whether to align."""
        if self.name == "full":
            return None, False
        return (
            (self.max_size or CAPTURE_MAX_SIZE, True) if captured else (self.max_size, self.align)
        )
