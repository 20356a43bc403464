"""`distill` as the trainer sees it."""

import msgspec

from ..checkpoint import Schedule
from ..methods import Method, Preset
from .losses import ABLATIONS, Distillation
from .networks import Shape, Student

PAPER = Preset(
    "paper",
    "the thesis's size and schedule",
    network=msgspec.to_builtins(Shape()),
    schedule=Schedule(crop_px=224, batch_size=8, learning_rate=1e-4, validate_every=500),
    steps=lambda epoch: 120 * epoch,
    training_bytes_per_px=50_000,
    recipe="zhang",
)
NARROW = Preset(
    "narrow",
    "a small network for a laptop, not the thesis's size or schedule",
    network=msgspec.to_builtins(
        Shape(width=16, depth=1, shrink=16, max_view_px=48, from_identity=True)
    ),
    schedule=Schedule(
        crop_px=256,
        batch_size=16,
        learning_rate=1.5e-3,
        warmup_steps=50,
        max_gradient_norm=1.0,
        averaging=0.999,
        validate_every=500,
    ),
    steps=lambda epoch: 12_000,
    training_bytes_per_px=80,
    recipe="ceilnet",
    real_share=0.5,
)

METHOD = Method(
    "distill",
    presets={preset.name: preset for preset in (PAPER, NARROW)},
    default_preset=lambda device: "paper" if device == "cuda" else "narrow",
    network=lambda settings: Student(msgspec.convert(settings, Shape)),
    objective=Distillation,
    tile_px=lambda student: 4096 if student.shape.max_view_px else 576,
    reflection_kind="residual",
    ablations=tuple(ABLATIONS),
    default_ablation="c3",
)
