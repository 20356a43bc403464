"""From a pane's pose to its reflection: extent, parallax, optics, and then the layer."""

from dataclasses import replace

import numpy as np

from ...core.pane import mirrored
from ...core.panorama import Placement
from ...core.sphere import rotation, transform
from .chart import MEDIUM
from .extent import find_extent
from .filters import resized
from .fit import fit_blur, fit_optics
from .layer import Layer, make_layer
from .matching import Matcher
from .parallax import Costs, polish
from .trial import Glass


def measure(glass: Glass, placement: Placement) -> Layer:
    sides = glass.sides
    matcher, fine = (Matcher(sides, glass.optics, size) for size in (MEDIUM, sides.chart.size))
    costs = Costs.of(matcher, glass.pose)
    extent = find_extent(matcher, *costs.solve(matcher.chart))
    parallax = polish(fine, costs.solve(fine.chart, extent.mask(matcher.cells))[0])

    support = np.where(extent.mask(fine.cells), fine.support(parallax), -1)
    blurred = replace(glass.optics, blur=fit_blur(fine, parallax, support))
    matcher = Matcher(sides, fit_optics(sides, parallax, support, blurred), MEDIUM)

    source = mirrored(*matcher.chart.rays[:2], resized(parallax, MEDIUM))
    pictured = placement.covers(transform(rotation(*glass.pose), source))
    return make_layer(matcher, sides, pictured, extent, parallax)
