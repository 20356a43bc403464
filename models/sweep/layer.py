"""The reflection on the chart: the far side where that can be trusted, and an estimate elsewhere."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array
from .chart import Chart, Sides
from .clipping import unclipped
from .doubt import hidden, refuted, torn
from .extent import Extent
from .filters import blur, resized, spread
from .matching import Matcher
from .mend import error_in
from .optics import WHITE, Optics

P = dict(
    sup=1.5,
    hid=1.0,
    torn=0.5,
    ref=1.0,
    soft=1.0,
    calm=1.0,
    floor=1.5,
    edge=0.15,
    cedge=3.0,
    cin=0.05,
    csize=1.0,
    dedge=0.15,
    dsize=0.5,
    size=0.03,
    cap=1.0,
    bias=0.1,
    cs=2.0,
    ced=1.0,
)


@dataclass(frozen=True)
class Layer:
    """reflection = trust · gain · light(far side at `parallax`) + `rest`, within `extent`."""

    chart: Chart
    optics: Optics
    extent: Extent
    parallax: Array
    trust: Array
    rest: Array
    behind: Array  # the transmission's levels, for where the picture is clipped


def make_layer(
    matcher: Matcher, sides: Sides, pictured: Array, extent: Extent, parallax: Array
) -> Layer:
    chart, optics = matcher.chart, matcher.optics
    coarse = resized(parallax, chart.size)
    inside = extent.mask(chart)
    reflection = matcher.reflection(coarse)
    support = resized(-blur(matcher.cost(coarse), P["sup"]), chart.size) * inside
    doubt = np.maximum(
        hidden(chart, coarse, support) * np.float32(P["hid"]),
        torn(chart, coarse) * np.float32(P["torn"]),
    )
    doubt *= (1 - support / (3 * P["cap"])).clip(0, 1)
    doubt = np.maximum(np.maximum(doubt, P["ref"] * refuted(support)), ~pictured)
    doubt = blur(doubt, P["soft"]).clip(0, 1)
    trust = cv2.merge([1 - doubt] * 3)
    known = trust * inside[..., None]
    fill = spread(reflection, known**2)
    estimate = trust * reflection + (1 - trust) * fill
    rest = matcher.glass - estimate

    white = (resized(sides.glass, chart.size) >= WHITE) & inside[..., None]
    blown = (sides.chart.mirror(sides.far, parallax) >= WHITE).astype(np.float32)
    blown = resized(blown, chart.size)
    near = cv2.dilate(blown, np.ones((3, 3), np.uint8)) * trust
    good = known**2 * (1 - near) * ~white
    calm = P["calm"] * np.exp(
        spread(np.log(blur(_steps(rest), P["cs"]) + (P["floor"] * matcher.per_level) ** 2), good)
    )
    edges = _steps(estimate)
    scale = blur(fill, 6) ** 2
    free = (
        edges * (P["edge"] ** 2 + P["cedge"] ** 2 * near)
        + blown * (P["cin"] * estimate) ** 2
        + (1 - trust) * scale * P["dedge"] ** 2
        + 1e-5 * scale
        + 1e-10
    )
    size = (
        scale * (P["size"] ** 2 + (1 - trust) * P["dsize"] ** 2)
        + near * (P["csize"] * estimate) ** 2
        + 1e-9
    )
    bias = P["bias"] * blown * trust * estimate
    calm = np.where(inside[..., None] & ~white, calm, 1e3).astype(np.float32)
    error = bias + error_in(rest - bias, calm, free, size)
    error = np.maximum(error, -estimate)
    through = np.where(
        inside[..., None], (rest - error) / optics.passed(matcher.gain), matcher.glass
    )
    behind = unclipped(optics.levels(through).astype(np.float32), white)
    return Layer(chart, optics, extent, parallax, 1 - doubt, (1 - trust) * fill + error, behind)


def _steps(image: Array) -> Array:
    """Return the mean square of the steps to the neighbouring pixels."""
    return np.maximum(cv2.blur(image * image, (3, 3)) - cv2.blur(image, (3, 3)) ** 2, 0)
