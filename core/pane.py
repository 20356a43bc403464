"""A flat pane of glass before a 360° camera: where it is, what it mirrors, and how strongly."""

from typing import TypeVar

from .arrays import Array

Number = TypeVar("Number", float, Array)


def fresnel(cosine: Number, index: float = 1.5) -> Number:
    """Return the share of unpolarised light that one air-glass surface reflects.

    `cosine` is that of the angle between the ray and the surface's normal.
    """
    inside = (cosine * cosine + (index**2 - 1)) ** 0.5  # `index` × the refracted ray's cosine
    across = (cosine - inside) / (cosine + inside)
    along = (index**2 * cosine - inside) / (index**2 * cosine + inside)
    reflectance: Number = (across * across + along * along) / 2
    return reflectance
