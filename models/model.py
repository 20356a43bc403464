"""What every method looks like to those who score or run it. It needs no torch."""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from ..core.arrays import RGB, Gray
from ..core.panorama import Panorama
from ..dataset.sample import Sample
from .seen import Seen

# `residual` is the signed I − T. The others are a dataset's `reflection_kind`.
ReflectionKind = Literal["residual", "mirror", "black", "layer", "scene"]
Pose = tuple[float, float]  # the yaw and pitch that face a panorama's glass


@dataclass(frozen=True)
class Prediction:
    transmission: RGB  # uint8, as large as the input
    reflection: RGB | None = None  # uint8, or float32 in 0..1; a residual is float32 in -1..1
    tiled: bool | None = False  # None where nobody knows
    notes: tuple[str, ...] = ()  # what a table must say of how it was made, such as "used B"
    confidence: Gray | None = None  # uint8; 0 where the picture was left alone
    pose: Pose | None = None  # of the glass that a panorama was cleaned of; None if it has none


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
        """Remove the reflection from a flat uint8 picture, which is `sample`'s if one is given."""


@runtime_checkable
class SphereModel(Protocol):
    """A model that has this too gets a panorama whole, and others the view that faces its glass."""

    def clean(self, panorama: Panorama, pose: Pose | None = None) -> Prediction:
        """Return whole spheres of the panorama's size. Without a pose, find the glass first."""


class Stopped(KeyboardInterrupt):
    """Ctrl-C in a method that improves its result step by step. It carries the result so far."""

    def __init__(self, prediction: Prediction) -> None:
        super().__init__()
        self.prediction = prediction
