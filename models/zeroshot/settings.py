"""The presets, and the options that follow the MODEL word. No torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.errors import UnglassError

MIN_PX = 16


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's, or its authors' program's where it is silent."""

    size_px: int = 512  # of the glass view, or of a flat picture's long side
    width: int = 64  # features a pixel; the hidden layers have up to four times as many
    steps: int = 600
    max_parallax: float = 0.199
    gamma: float = 0.5  # The glass view is raised to this power.
    fit_share: bool = False  # Else each layer starts with half of the light.
    auto_encoder_rate: float = 1e-5
    reflection_rate: float = 1e-3
    transmission_rate: float = 5e-6
    synthesis_weight: float = 1
    prior_weight: float = 3  # w2
    colour_weight: float = 5  # w3
    gradient_weight: float = 50  # w4
    warmup_steps: int = 500
    seed: int = 0


PRESETS = {
    "paper": Settings(),
    "quick": Settings(
        size_px=128,
        width=16,
        steps=100,
        max_parallax=0.5,
        gamma=1,
        fit_share=True,
        transmission_rate=1e-3,
    ),
}
ABLATIONS = {f"no-{x}": f"{x}_weight" for x in ("colour", "gradient", "synthesis", "prior")}
# Each number's field, type and range.
_NUMBERS = {
    "steps": ("steps", int, 1, 100_000),
    "size": ("size_px", int, MIN_PX, 1024),
    "parallax": ("max_parallax", float, 0, 0.9),
    "seed": ("seed", int, 0, 2**32),
}


def default_preset(device: str) -> str:
    return "paper" if device == "cuda" else "quick"


def parse_options(options: Sequence[str], default: str) -> tuple[str, Settings]:
    """Return the settings that words such as `quick` and `steps=50` ask for, and their label."""
    words = [*dict.fromkeys("".join(o.lower().split()).replace("color", "colour") for o in options)]
    presets = [word for word in words if word in PRESETS] or [default]
    others = [word for word in words if word not in PRESETS]
    changes = dict(map(_change, others))
    if len(presets) > 1 or len(changes) < len(others):
        raise UnglassError(f"zeroshot's options {':'.join(words)} contradict. Give each once.")
    return ":".join(presets + others), replace(PRESETS[presets[0]], **changes)


def _change(word: str) -> tuple[str, Any]:
    if word in ABLATIONS:
        return ABLATIONS[word], 0
    name, _, text = word.partition("=")
    if name not in _NUMBERS:
        known = ", ".join([*PRESETS, *ABLATIONS, *(f"{name}=N" for name in _NUMBERS)])
        raise UnglassError(f"zeroshot has no option {word!r}. It has: {known}.")
    field, kind, least, most = _NUMBERS[name]
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise UnglassError(
            f"zeroshot cannot take {word!r}. Write {name}=N, where N is a "
            f"{'whole ' * (kind is int)}number from {least} to {most}."
        )
    return field, number
