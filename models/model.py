"""What every method looks like to those who score or run it. It needs no torch."""

from dataclasses import dataclass
from typing import Literal, Protocol

from ..core.arrays import RGB
from ..dataset.sample import Sample
from .seen import Seen

# `residual` is the signed I − T. The others are a dataset's `reflection_kind`.
ReflectionKind = Literal["residual", "mirror", "black", "layer", "scene"]


@dataclass(frozen=True)
class Prediction:
    transmission: RGB  # uint8, as large as the input
    reflection: RGB | None = None  # float32; in -1..1 if it is a residual, and otherwise in 0..1
    tiled: bool | None = False  # None where nobody knows
    notes: tuple[str, ...] = ()  # what a table must say of how it was made, such as "used B"


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def preset(self) -> str | None: ...

    @property
    def reflection_kind(self) -> ReflectionKind | None:
        """Which reflection it predicts, if any."""

    @property
    def seen(self) -> Seen:
        """The scenes that it was trained on."""

    def predict(self, blended: RGB, sample: Sample | None = None) -> Prediction:
        """Remove the reflection from a uint8 picture, which is `sample`'s if one is given.

        Of a panorama, `blended` is the view that faces the glass. A method that needs more opens
        `sample`'s pictures, and may answer at their size.
        """
