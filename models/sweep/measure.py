"""From a pane's pose to its reflection: extent, parallax, optics, and then the layer."""

import numpy as np

from ...core.pane import mirrored
from ...core.panorama import Panorama
from ...core.sphere import rotation, transform
from .chart import MEDIUM
from .extent import find_extent, snapped
from .filters import resized
from .fit import fit_optics
from .layer import Layer, make_layer
from .matching import Matcher
from .parallax import Costs, polish
from .trial import Glass


def measure(glass: Glass, panorama: Panorama) -> Layer:
    sides = glass.sides
    matcher, fine = (Matcher(sides, glass.optics, size) for size in (MEDIUM, sides.chart.size))
    costs = Costs.of(matcher, glass.pose)
    extent = find_extent(matcher, *costs.solve(matcher.chart))
    extent = snapped(extent, panorama.pixels, glass.pose, 1.2 * matcher.chart.step)
    parallax = polish(fine, costs.solve(fine.chart, extent.mask(matcher.cells))[0])

    support = np.where(extent.mask(fine.cells), fine.support(parallax), -1)
    matcher = Matcher(sides, fit_optics(sides, parallax, support, glass.optics), MEDIUM)

    source = mirrored(*matcher.chart.rays[:2], resized(parallax, MEDIUM))
    pictured = panorama.placement.covers(transform(rotation(*glass.pose), source))
    return make_layer(matcher, sides, pictured, extent, parallax)
