"""The search for what each pixel of the glass reflects, along the line that geometry leaves."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...core.arrays import RGB, Array
from ...core.pane import mirrored
from ...core.sphere import rotation, sample, transform, view_rays
from ..model import Pose
from .losses import WINDOW_PX

CANDIDATES = 50


def candidates(sphere: RGB, pose: Pose, size_px: int, max_parallax: float) -> Array:
    """Return what the 90° view at `pose` would reflect from each of 50 depths, the farthest first.

    `mirrored` is the Householder reflection in the pane, followed out to such a depth.
    """
    (x, y, _), frame = view_rays(90, size_px), rotation(*pose)
    parallaxes = np.linspace(0, max_parallax, CANDIDATES).tolist()
    return np.stack([sample(sphere, transform(frame, mirrored(x, y, s))) for s in parallaxes])


def best_match(target: Tensor, choices: Tensor) -> Tensor:
    """(1): return which of the choices has, about each pixel, the patch nearest to the target's."""
    # One choice at a time stays in the cache. Sums rank the choices as the means would.
    distances = torch.stack([(choice - target[0]).abs_().sum(0) for choice in choices])
    padded = functional.pad(distances, [WINDOW_PX // 2] * 4, mode="replicate")
    patches = padded.unfold(1, WINDOW_PX, 1).sum(-1).unfold(2, WINDOW_PX, 1).sum(-1)
    return patches.min(0).indices


def matched(choices: Tensor, best: Tensor) -> Tensor:
    """Return the picture that takes each pixel from its best choice."""
    return choices.gather(0, best.expand(1, *choices.shape[1:]))
