"""`zeroshot` as the trainer sees it: only its auto-encoder can learn ahead of time."""

from typing import Annotated

import msgspec
import torch
from torch import Tensor, nn

from ..checkpoint import Schedule
from ..methods import Method, Preset
from .losses import reconstruction
from .networks import AutoEncoder, tinted
from .settings import PRESETS, default_preset

_MIN_STEPS = 1000  # One epoch of a small dataset teaches next to nothing.


class Shape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: Annotated[int, msgspec.Meta(ge=1, le=128)]


class Copying(nn.Module):
    """Any photo will do, so both pictures of a pair are ones to copy."""

    def __init__(self, auto_encoder: AutoEncoder, _ablation: None) -> None:
        super().__init__()
        self.auto_encoder = auto_encoder

    def forward(self, blended: Tensor, transmission: Tensor) -> dict[str, Tensor]:
        pictures = tinted(torch.cat([blended, transmission]))
        return {"reconstruction": reconstruction(self.auto_encoder(pictures)[0], pictures)}


def _preset(name: str, about: str, learning_rate: float) -> Preset:
    width = PRESETS[name].width
    return Preset(
        name,
        f"{about}. It is scored on copying I, which doing nothing does perfectly",
        network=msgspec.to_builtins(Shape(width)),
        schedule=Schedule(
            crop_px=32,
            batch_size=8,
            learning_rate=learning_rate,
            warmup_steps=30,
            averaging=0.99,
            validate_every=500,
        ),
        steps=lambda epoch: max(epoch, _MIN_STEPS),
        training_bytes_per_px=120 * width,
    )


PAPER = _preset("paper", "the paper's auto-encoder", 3e-4)
QUICK = _preset("quick", "a narrow auto-encoder for a laptop", 3e-3)

METHOD = Method(
    "zeroshot",
    presets={preset.name: preset for preset in (PAPER, QUICK)},
    default_preset=default_preset,
    network=lambda settings: AutoEncoder(msgspec.convert(settings, Shape).width),
    objective=Copying,
    tile_px=lambda _: 512,
    copies_input=True,
)
