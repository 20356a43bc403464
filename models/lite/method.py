"""`lite` as the trainer sees it."""

import msgspec
from torch.optim import Optimizer

from ..checkpoint import Schedule
from ..methods import Method, Preset
from .model import Shape
from .muon import Muon
from .network import Network
from .objective import Restoring

_BACKBONE_PACE = 0.2  # of the learning rate


def _preset(
    name: str, about: str, steps: int, crop_px: int, batch_size: int, rate: float
) -> Preset:
    return Preset(
        name,
        about,
        network=msgspec.to_builtins(Shape(view_px=320)),
        schedule=Schedule(
            crop_px=crop_px,
            picture_px=(192, 384),
            batch_size=batch_size,
            learning_rate=rate,
            warmup_steps=50,
            max_gradient_norm=1.0,
            averaging=0.999,
            validate_every=250,
        ),
        steps=lambda epoch: steps,
        training_bytes_per_px=1_000,
        recipe="physical=6,screen=1,zhang=1,ceilnet=1,linear=1",
        real_share=0.4,
    )


def _optimiser(objective: Restoring, rate: float) -> Optimizer:
    groups = [
        {"params": part.parameters(), "lr": rate * (_BACKBONE_PACE if name == "backbone" else 1)}
        for name, part in objective.network.named_children()
    ]
    return Muon(groups, rate)


START = _preset("start", "large steps on small crops, from ImageNet", 10_000, 128, 24, 1e-3)
REFINE = _preset("refine", "small steps on whole views, for a trained model", 6_000, 176, 16, 3e-4)

METHOD = Method(
    "lite",
    presets={preset.name: preset for preset in (START, REFINE)},
    default_preset=lambda device: START.name,
    network=lambda settings: Network(msgspec.convert(settings, Shape).view_px),
    objective=Restoring,
    tile_px=lambda _: 4096,
    initialise=lambda network: network.backbone.load_imagenet(),
    optimiser=_optimiser,
)
