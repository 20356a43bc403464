"""The forms in which a sample's pictures go into a dataset."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..core.arrays import size_of
from ..core.checks import developed_alike
from ..core.geometry import rescale, shared_region, warp
from ..core.image import encode_jpeg, resize
from ..core.strip import stripped
from ..core.words import Role
from .sample import Sample


@dataclass(frozen=True)
class Rendering:
    """By default, the source's own pixels. With either option, upright sRGB as JPEG."""

    max_size: int | None = None
    align: bool = False

    def __call__(self, sample: Sample) -> dict[Role, bytes]:
        photos, turns = developed_alike(sample.photos()), sample.report.turns
        if self == Rendering():
            return {role: stripped(photo, turns.get(role, 0)) for role, photo in photos.items()}
        images = {
            role: np.rot90(photo.pixels(self.max_size), turns.get(role, 0))
            for role, photo in photos.items()
        }
        size = size_of(images[Role.BLENDED])
        images = {role: resize(image, size) for role, image in images.items()}
        if self.align and sample.report.matrix:
            full_size = photos[Role.BLENDED].header.size
            matrix = rescale(np.array(sample.report.matrix), full_size, size)
            # Cubic, since linear would leave T softer than I.
            images[Role.TRANSMISSION] = warp(images[Role.TRANSMISSION], matrix, cv2.INTER_CUBIC)
            images = {role: image[shared_region(matrix, size)] for role, image in images.items()}
        return {role: encode_jpeg(image) for role, image in images.items()}

    def describe(self) -> str:
        if self == Rendering():
            return "The source's own pixels, never warped, as JPEG or PNG"
        steps = ["Upright sRGB"]
        if self.max_size:
            steps.append(f"at most {self.max_size} px long")
        if self.align:
            steps.append("T warped onto I, all cropped to what they share")
        return ", ".join([*steps, "JPEG 95 without chroma subsampling"])


CAPTURE_CONFIGS = {"default": Rendering(max_size=1024, align=True), "full": Rendering()}
