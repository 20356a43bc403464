"""`subtract`: I − gain·B, the plain baseline for any method that is shown the reflection shot."""

import cv2
import numpy as np

from ..core.arrays import RGB, Array, Size, size_of
from ..core.errors import UnglassError
from ..core.image import fit, resize
from ..core.sphere import view
from ..core.words import Role
from ..dataset.sample import Sample
from .model import Prediction
from .seen import Seen

USED_B = "used B"
_FIT_PX = 256  # At this size noise has averaged out, and a small shift does no harm.
_CLIPPED = 250


class Subtract:
    name = "subtract"
    version = "1"
    preset = None
    reflection_kind = None
    seen = Seen()

    def predict(self, blended: RGB, sample: Sample | None = None) -> Prediction:
        shot = reflection_shot(self.name, sample, size_of(blended))
        small = fit(size_of(blended), _FIT_PX)
        gain = fitted_gain(resize(blended, small), resize(shot, small))
        return Prediction(cv2.addWeighted(blended, 1, shot, -gain, 0), notes=(USED_B,))


def reflection_shot(method: str, sample: Sample | None, size: Size) -> RGB:
    """Return the sample's B at `size`. Of a panorama, that is the view that faces the glass."""
    if not sample or Role.REFLECTION not in sample.pictures:
        raise UnglassError(
            f"{method} needs a flat picture's reflection shot B, and "
            f"{sample.id if sample else 'a photo by itself'} has none. "
            "Run `models eval` on a dataset of triplets, or choose another model."
        )
    shot = sample.pictures[Role.REFLECTION].open().pixels()
    if sample.pose and sample.metadata.projection == "equirect":
        shot = view(shot, *sample.pose)
    return resize(shot, size)


def fitted_gain(blended: RGB, reflection: RGB) -> float:
    """Return the gain that leaves the least edges, by L1, in `blended` − gain·`reflection`.

    Levels would mislead, as both scenes are often bright at the top. Edges seldom coincide.
    """
    levels = np.where(blended < _CLIPPED, blended, np.float32("nan"))
    return median_ratio(_edges(levels), _edges(reflection.astype(np.float32)))


def median_ratio(these: Array, those: Array) -> float:
    """Return the gain, 0 or more, that minimises |`these` − gain·`those`|. NaN counts for none."""
    if not (usable := (those != 0) & ~np.isnan(these)).any():
        return 0
    ratios, weights = these[usable] / those[usable], abs(those[usable])
    return max(0, float(np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf")))


def _edges(picture: Array) -> Array:
    """Steps are over two pixels, so that noise does not outweigh a soft edge."""
    steps = picture[2:] - picture[:-2], picture[:, 2:] - picture[:, :-2]
    return np.concatenate(steps, axis=None)
