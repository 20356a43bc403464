"""How the glass and the camera together mix a reflection in."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ...core.arrays import RGB, Array
from ...core.pane import path_within, reflectance

WHITE = 250  # JPEG leaves what was clipped at this level or above.
NOISE = 0.8  # levels
_TOE = 0.055  # as in sRGB
_LEVELS = np.linspace(0, 1, 256)


@dataclass(frozen=True)
class Optics:
    """light(I) = passed · light(T) + gain · blur(light(far side)). Unfitted: one sheet, sRGB."""

    gamma: float = 2.4  # 1 where levels add, as in Han and Sim's blend
    shoulder: float = 0.0  # from 0 to 1: how softly highlights go into white
    head_on: float = 0.08  # the gain along the axis
    fresnel: float = 1.0  # how much of one sheet's rise with the angle the gain has
    red: float = 1.0  # times the gain, which is green's. Coated glass reflects in colour.
    blue: float = 1.0
    blur: float = 0.0  # σ in radians
    absorbed: tuple[float, ...] = (0.0, 0.0, 0.0)  # the logarithm of each colour's loss, head on

    @property
    def realism(self) -> float:
        """1 where light adds, as in real glass, and 0 where levels do."""
        return min(max(2 * self.gamma - 2.6, 0), 1)

    @cached_property
    def _curve(self) -> Array:
        power = (_LEVELS + _TOE) ** self.gamma
        bend = np.sqrt(self.shoulder) + 1e-4
        return np.asarray(np.arctanh(bend * (power - power[0]) / np.ptp(power)) / bend, np.float32)

    def light(self, levels: RGB) -> Array:
        return cv2.LUT(levels, self._curve)

    def per_level(self, levels: RGB) -> Array:
        """Return how much light one more level would be."""
        return cv2.LUT(levels, np.gradient(self._curve))

    def levels(self, light: Array) -> RGB:
        """Undo `light`."""
        roots = np.sqrt(self._curve / self._curve[-1])  # Even steps in these are near even levels.
        table = np.interp(np.arange(4096) / 4095, roots, np.arange(256)).round().astype(np.uint8)
        steps = np.sqrt((light / self._curve[-1]).clip(0, 1)) * 4095 + 0.5
        return np.asarray(table[steps.astype(np.uint16)])

    def gain(self, cosine: Array) -> Array:
        """Return the share of each colour that is reflected, at that angle to the axis."""
        rise = 1 + self.fresnel * (reflectance(cosine) / reflectance(1.0) - 1)
        colours = [self.head_on * share * rise for share in (self.red, 1, self.blue)]
        return np.asarray(np.minimum(cv2.merge(colours), 0.9))

    def passed(self, cosine: Array) -> Array:
        """Glass passes what it neither reflects nor absorbs. A blend of levels dims nothing."""
        kept = np.exp(-path_within(cosine)[..., None] * np.array(self.absorbed, np.float32))
        return np.asarray((1 - self.gain(cosine) * self.realism) * kept)


OF_LEVELS = Optics(gamma=1, head_on=0.4, fresnel=0)
