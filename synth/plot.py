"""The plot of real against synthetic reflections."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from .traits import TRAITS


def plot_traits(real: Mapping[str, Sequence[float]], made: Mapping[str, Sequence[float]]) -> bytes:
    """Return a PNG of each trait's two cumulative distributions."""
    figure = Figure((11, 6.5))
    figure.subplots_adjust(
        0.08, 0.08, 0.97, 0.95, 0.18, 0.36
    )  # To have it laid out draws it twice.
    for axes, (name, meaning) in zip(figure.subplots(2, 3).flat, TRAITS.items(), strict=True):
        for label, traits, colour in (("real", real, "black"), ("synthetic", made, "tab:orange")):
            if values := traits.get(name):
                axes.ecdf(values, color=colour, label=f"{label} ({len(values)})")
                axes.legend(frameon=False)
        axes.set(title=name, xlabel=meaning)
    figure.supylabel("share of the pictures at or below")
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
