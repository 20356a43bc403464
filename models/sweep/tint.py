"""What the glass absorbs. That shows only at a pane with no frame, where the scene carries on."""

import numpy as np

from ...core.arrays import Array
from ...core.pane import path_within
from .chart import locate, look_up
from .extent import Extent
from .filters import blur
from .matching import Matcher

_GAP = 1.7  # pixels from the border to each point of a pair
_STEADY = 0.7  # Across a frame the ratio varies more than either side does, and here less.
_MOST = 0.7  # Glass that takes more than half the light is no clear glass.


def absorption(matcher: Matcher, extent: Extent, reflection: Array) -> tuple[float, ...]:
    """Return `Optics.absorbed`, from pairs of points on the two sides of the pane's border."""
    optics, gap = matcher.optics, _GAP * matcher.chart.step
    (x, y), beyond = extent.outline(-gap), extent.outline(gap)
    cosine = (x * x + y * y + 1) ** -0.5
    inside = look_up(matcher.glass - blur(reflection, 1), locate(x, y)) / optics.passed(cosine)
    outside = look_up(matcher.glass, locate(*beyond))
    inside, outside = (np.log(light.clip(1e-3)) for light in (inside, outside))
    lost = ((outside - inside) / path_within(cosine)[..., None]).reshape(-1, 3)
    variety = min(_scatter(inside.reshape(-1, 3)), _scatter(outside.reshape(-1, 3)))
    frameless = _scatter(lost) < _STEADY * variety
    return tuple((np.median(lost, axis=0).clip(0, _MOST) * frameless * optics.realism).tolist())


def _scatter(values: Array) -> float:
    return float(np.median(abs(values - np.median(values, axis=0))))
