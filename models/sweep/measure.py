"""From a pane's pose to its reflection: parallax, extent, optics, and then the layer."""

from dataclasses import replace

import numpy as np

from ...core.pane import mirrored
from ...core.panorama import Placement
from ...core.sphere import rotation, transform
from .chart import chart_of
from .extent import find_extent
from .filters import blur, resized
from .fit import fit_blur, fit_optics
from .layer import Layer, make_layer
from .matching import Matcher
from .parallax import choose, costs_of, field, planes, polish
from .search import Glass


def measure(glass: Glass, placement: Placement) -> Layer:
    sides, matcher = glass.sides, Matcher(glass.sides, glass.optics, 400)
    tried = planes(matcher.chart, glass.pose)
    costs = costs_of(matcher, tried)
    labels = choose(costs)
    support = -np.take_along_axis(costs, labels[..., None], 2)[..., 0]
    extent = find_extent(matcher, matcher.reflection(field(tried[labels], matcher.chart)), support)
    labels = choose(costs * extent.mask(chart_of(matcher.cells))[..., None])

    fine = Matcher(sides, glass.optics, sides.chart.size)
    parallax = polish(fine, field(tried[labels], fine.chart), 2)
    support = -blur(fine.cost(parallax), fine.cells / 100) * extent.mask(chart_of(fine.cells))
    optics = replace(glass.optics, blur=fit_blur(fine, parallax, support))
    matcher = Matcher(sides, fit_optics(sides, parallax, support, optics), 400)

    source = mirrored(*matcher.chart.rays[:2], resized(parallax, 400))
    pictured = placement.covers(transform(rotation(*glass.pose), source))
    return make_layer(matcher, sides, pictured, extent, parallax)
