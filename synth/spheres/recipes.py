"""How a reflection joins what lies behind the glass."""

from typing import Self

import cv2
import msgspec
import numpy as np

from ...core.arrays import RGB, Array
from ...core.colour import from_linear, to_linear
from ...core.hdr import tone_mapped
from ...core.pane import Block, path_within, reflectance
from ...core.panorama import Panorama
from ...core.sphere import Vectors, sample


class Linear(msgspec.Struct, frozen=True, tag="linear", tag_field="name"):
    """Han and Sim's blend, I = clip(T + βR), on the picture's own levels."""

    beta: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        return cls(round(rng.uniform(0.5, 0.6), 3))  # Their Table 1 has an input of 12 dB.

    def mix(self, panorama: Panorama, block: Block, source: Vectors, _: Array) -> tuple[RGB, RGB]:
        """Return I and the reflection for a block whose pixels mirror the directions `source`."""
        reflection = cv2.convertScaleAbs(sample(panorama.pixels, source), alpha=self.beta)
        return cv2.add(panorama.pixels[block], reflection), reflection


class Physical(msgspec.Struct, frozen=True, tag="physical", tag_field="name"):
    """Sheets of glass in linear light: they reflect by Fresnel's law, and tint what they pass."""

    sheets: int
    sheet_mm: float
    absorption_per_m: tuple[float, float, float]
    index: float = 1.5

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        # The iron in window glass takes most from red and least from green.
        red, green, blue = (rng.uniform(4, 12) * rng.uniform((1.5, 1, 1), (2.6, 1, 1.5))).tolist()
        absorption = round(red, 2), round(green, 2), round(blue, 2)
        return cls(int(rng.integers(1, 4)), round(rng.uniform(3, 10), 1), absorption)

    def mix(
        self, panorama: Panorama, block: Block, source: Vectors, cosine: Array
    ) -> tuple[RGB, RGB]:
        """As `Linear.mix`. `cosine` is that of each ray's angle to the pane's normal."""
        if panorama.light is None:
            behind, far = map(to_linear, (panorama.pixels[block], sample(panorama.pixels, source)))
        else:
            behind, far = panorama.light[block], sample(panorama.light, source)
        share = reflectance(cosine, self.sheets, self.index)
        path_m = self.sheets * self.sheet_mm / 1000 * path_within(cosine, self.index)
        passed = cv2.merge([(1 - share) * np.exp(-a * path_m) for a in self.absorption_per_m])
        reflection = cv2.merge([share] * 3) * far
        develop = from_linear if panorama.light is None else tone_mapped
        return develop(passed * behind + reflection), develop(reflection)


Recipe = Linear | Physical
RECIPES: dict[str, type[Recipe]] = {"linear": Linear, "physical": Physical}
