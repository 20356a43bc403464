"""The trainable methods. A new one is a module with a `METHOD`, and a line in the table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..core.errors import UnglassError
from .checkpoint import Schedule
from .model import ReflectionKind

if TYPE_CHECKING:
    from torch.nn import Module
    from torch.optim import Optimizer

TRAINABLE = {"distill": ".distill.method", "lite": ".lite.method", "zeroshot": ".zeroshot.method"}


@dataclass(frozen=True)
class Preset:
    name: str
    about: str  # for the user, as in "the thesis's size and schedule"
    network: dict[str, Any]
    schedule: Schedule
    steps: Callable[[int], int]  # the full budget, from the number of steps in an epoch
    training_bytes_per_px: int  # what a 16-bit step keeps for its backward pass
    recipe: str = "physical"
    real_share: float | None = None  # where there are both pairs and photos


@dataclass(frozen=True)
class Method:
    """All that the trainer and the wrapper know of a method. Tensors are N×3×H×W in 0..1."""

    name: str
    presets: Mapping[str, Preset]
    default_preset: Callable[[str], str]  # from the device: cuda, mps or cpu
    # From a preset's `network`: a module that maps I, of any size, to T and R (or None).
    network: Callable[[dict[str, Any]], "Module"]
    # From that and an ablation: a module that holds the network, and whatever only training
    # needs. It maps I and T to named losses, each a mean over the batch, whose sum is minimised.
    objective: Callable[[Any, Any], "Module"]
    tile_px: Callable[[Any], int]  # the side of the largest square that the network takes at once
    reflection_kind: ReflectionKind | None = None
    ablations: tuple[str, ...] = ()
    default_ablation: str | None = None
    copies_input: bool = False  # An auto-encoder is validated against I, not T.
    initialise: Callable[[Any], None] = lambda _: None  # a new run's network, as from ImageNet
    optimiser: Callable[[Any, float], "Optimizer"] | None = None  # from the objective; else Adam


def find_method(name: str) -> Method:
    """Import a method, and so torch."""
    if name not in TRAINABLE:
        raise UnglassError(
            f"This unglass has no trainable method {name!r}. It has: {', '.join(TRAINABLE)}."
        )
    method: Method = import_module(TRAINABLE[name], __package__).METHOD
    return method
