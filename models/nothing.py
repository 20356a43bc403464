"""`input`: the method that does nothing, against which every other is measured."""

from ..core.arrays import RGB
from ..dataset.sample import Sample
from .model import Prediction
from .seen import Seen


class Nothing:
    name = "input"
    version = "1"
    preset = None
    reflection_kind = None
    seen = Seen()

    def predict(self, blended: RGB, sample: Sample | None = None) -> Prediction:
        return Prediction(blended)
