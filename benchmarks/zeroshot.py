"""A step of the full-width `zeroshot`, against its plain transcription in fp32."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import torch
from skimage import data

from plain.zeroshot import Plain
from unglass.core.image import resize
from unglass.core.sphere import view
from unglass.models.trained import precisions
from unglass.models.zeroshot import separation
from unglass.models.zeroshot.matching import candidates
from unglass.models.zeroshot.settings import PRESETS

from .harness import side_by_side

SIZE_PX = 128  # A plain step at the preset's 512 takes minutes on one core.
PAPER = replace(PRESETS["paper"], warmup_steps=100)


def pictures(size_px):
    sphere = resize(np.hstack([data.astronaut(), data.immunohistochemistry()]), (1024, 512))
    choices = candidates(sphere, (-90, 0), size_px, PAPER.max_parallax)
    glass = view(sphere, -90, 0, size=size_px) + 0.5 * choices[20]
    return glass.clip(0, 255).astype(np.uint8), choices


def ours(size_px, auto_encoder=None, precision=None):
    with patch.object(separation, "precisions", lambda d: [precision or precisions(d)[0]]):
        return separation.Separation(*pictures(size_px), PAPER, auto_encoder, "cpu")


def plain_step(size_px, auto_encoder=None):
    """Return a function that takes one plain step."""
    return Plain(*pictures(size_px), ours(size_px, auto_encoder)).step


def main():
    # bf16's rounding would vanish in the large loss of an auto-encoder with random weights.
    warm = ours(SIZE_PX)
    list(warm.warm_up())
    jobs = {"plain": plain_step(SIZE_PX, warm.auto_encoder)}
    jobs |= {p: ours(SIZE_PX, warm.auto_encoder, p).steps().__next__ for p in precisions("cpu")}
    wanted = jobs["plain"]()  # The first step also warms each up.
    first = {p: list(jobs[p]().values()) for p in precisions("cpu")}
    seconds = side_by_side(jobs, 3)
    print(f"{SIZE_PX}², {torch.get_num_threads()} threads: plain {seconds['plain']:.2f} s a step")
    for precision, losses in first.items():
        apart = ", ".join(f"{abs(a / b - 1):.3%}" for a, b in zip(losses, wanted, strict=True))
        print(
            f"{precision}: {seconds[precision]:.2f} s: {seconds['plain'] / seconds[precision]:.1f} "
            f"times; its three first losses are off by {apart}"
        )
    large = side_by_side({"plain": plain_step(256, warm.auto_encoder)}, 1)
    print(f"256²: plain {large['plain']:.1f} s a step")
