"""`sweep` as a model."""

from ...core.arrays import RGB
from ...core.errors import UnglassError
from ...core.panorama import Panorama
from ...dataset.sample import Sample
from ..model import Pose, Prediction, ReflectionKind
from ..seen import Seen


class Sweep:
    name = "sweep"
    version = "1"
    preset = None
    reflection_kind: ReflectionKind = "layer"
    seen = Seen()

    def predict(self, blended: RGB, sample: Sample | None = None) -> Prediction:
        raise UnglassError(
            "sweep takes only 360° panoramas, since it looks behind the camera for what the glass "
            "reflects. For a flat picture, choose another model."
        )

    def clean(self, panorama: Panorama, pose: Pose | None = None) -> Prediction:
        """Remove the reflection in a panorama's glass. A `pose` may be a few degrees off."""
        # SciPy takes long to import, and every command that names a model imports this file.
        from .measure import measure
        from .search import find_glass
        from .subtract import subtract

        glass = find_glass(panorama, pose)
        if glass is None:
            return Prediction(panorama.pixels)
        layer, placement = measure(glass, panorama), panorama.placement
        transmission, reflection, confidence = (
            placement.place(placement.crop(sphere))  # black where there is no picture
            for sphere in subtract(panorama.pixels, glass.pose, layer)
        )
        return Prediction(transmission, reflection, confidence=confidence, pose=glass.pose)
