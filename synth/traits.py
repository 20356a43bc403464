"""What a reflection is like, measured in the same way on real and on synthetic pairs."""

import cv2
import numpy as np

from ..core.arrays import RGB, Gray, size_of
from ..core.colour import to_gray, to_linear
from ..core.light import measure_light
from ..core.sharpness import edge_blur_px

SIZE_PX = 540  # the long side that the measures of light are made for
TRAITS = {
    "strength": "the reflection's share of the light",
    "blur_percent": "σ of its strongest edges, in % of the long side",
    "ghost_percent": "shift of its second image, in % of the long side",
    "coverage": "share of the frame that it fills",
    "warmth_ev": "its red over its blue, in stops",
    "green_ev": "its green over those two, in stops",
}
_GHOST_REACH_PX = 3, 32
_GHOST_ECHO = 0.08  # A full ghost echoes by 0.5, and a photo's own repeats mostly by under this.


def measure_traits(blended: RGB, transmission: RGB, *, ghosts: bool = True) -> dict[str, float]:
    """Return those that an aligned pair shows, named as the `physical` recipe's ranges are."""
    width, height = size_of(blended)
    size = tuple(max(1, round(side * SIZE_PX / max(width, height))) for side in (width, height))
    method = cv2.INTER_AREA if size[0] < width else cv2.INTER_LINEAR
    blended, scene = (
        cv2.resize(image, size, interpolation=method) for image in (blended, transmission)
    )
    if min(size) < 3 * _GHOST_REACH_PX[1] or not (light := measure_light(blended, scene)):
        return {}
    added = (_coarse_light(blended) - _coarse_light(scene) * 2**light.gain_ev).clip(0)
    red, green, blue = np.log2(added.mean(axis=(0, 1)) + 1e-4).tolist()
    glow = added.sum(axis=2) + 1e-6
    traits = {
        "strength": light.strength,
        # The share of the frame that the same light would fill, were it even.
        "coverage": float(glow.mean() ** 2 / np.mean(glow**2)),
        "warmth_ev": red - blue,
        "green_ev": green - (red + blue) / 2,
    }
    clutter = to_gray(scene)
    if (blur_px := edge_blur_px(light.layer, clutter)) is not None:
        traits["blur_percent"] = 100 * blur_px / SIZE_PX
        if ghosts:
            traits["ghost_percent"] = 100 * _ghost_px(light.layer, clutter) / SIZE_PX
    return traits


def _coarse_light(image: RGB) -> RGB:
    return cv2.resize(to_linear(image), (30, 30), interpolation=cv2.INTER_AREA)


def _ghost_px(layer: Gray, clutter: Gray) -> float:
    """Return how far the layer's detail is repeated, or 0 if it is not (Shih et al. 2015)."""

    def detail(image: Gray) -> Gray:
        return cv2.Laplacian(cv2.GaussianBlur(image.astype(np.float32), (7, 7), 1), cv2.CV_32F)

    # What is left of the scene's own edges is no part of the reflection.
    own = detail(layer) / (1 + cv2.blur(detail(clutter) ** 2, (5, 5)) / 4)
    own = np.tanh(own / (3 * own.std() + 1e-6))
    near, far = _GHOST_REACH_PX
    echo = cv2.matchTemplate(own, own[far:-far, far:-far], cv2.TM_CCORR)
    echo /= echo[far, far] + 1e-9
    # A straight edge echoes all along itself. Only a ghost stands above its surroundings all round.
    ring = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
    ring[1:-1, 1:-1] = 0
    peaks = echo - cv2.dilate(echo, ring).clip(0)
    distances = np.hypot(*np.ogrid[-far : far + 1, -far : far + 1])
    peaks[distances < near] = 0
    return float(distances.flat[peaks.argmax()]) if peaks.max() > _GHOST_ECHO else 0.0
