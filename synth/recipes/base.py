"""A recipe: ranges to draw parameters from, and a function that renders with those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.arrays import RGB


class Layers(NamedTuple):
    """uint8 pictures of one size. The reflection is as it was mixed in."""

    blended: RGB
    reflection: RGB
    transmission: RGB


@dataclass(frozen=True)
class Span:
    """One value is fixed, two are a uniform range, and more are evenly spaced quantiles."""

    values: tuple[float, ...]
    limits: tuple[float, float]  # of what a user may ask for

    def at(self, share: float) -> float:
        index, part = divmod(share * (len(self.values) - 1), 1)
        low, high = self.values[int(index)], self.values[min(int(index) + 1, len(self.values) - 1)]
        return round(low + part * (high - low), 5)


class Choice(Span):
    """Each value is as likely as any other, so one that is listed twice comes twice as often."""

    def at(self, share: float) -> float:
        return self.values[int(share * len(self.values))]


class Chance(Span):
    """True with this probability."""

    def at(self, share: float) -> float:
        return share < self.values[0]


ANYWHERE = Span((0, 1), (0, 1))


@dataclass(frozen=True)
class Recipe:
    """`render(transmission, reflection, **params)` gives None for a pair that it rejects."""

    name: str
    ranges: Mapping[str, Span]
    render: Callable[..., Layers | None]
    weight: float = 1  # in a mix

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        shares = rng.random(len(self.ranges)).tolist()
        spans = self.ranges.items()
        return {name: span.at(share) for (name, span), share in zip(spans, shares, strict=True)}
