"""The paper's measures of a picture. Numbers in brackets are its equations."""

import torch
from torch import Tensor
from torch.nn import functional

WINDOW_PX = 5  # of a patch that is matched, and of the gradient prior's neighbourhood


def gradient(picture: Tensor) -> Tensor:
    """Return ∇: each channel's derivative across, and then each one's down."""
    padded = functional.pad(picture, (1, 1, 1, 1), mode="replicate")
    across = padded[..., 2:] - padded[..., :-2]
    down = padded[..., 2:, :] - padded[..., :-2, :]
    # Each is smoothed 1:3:1 the other way.
    across = 0.6 * across[..., 1:-1, :] + 0.2 * (across[..., :-2, :] + across[..., 2:, :])
    down = 0.6 * down[..., 1:-1] + 0.2 * (down[..., :-2] + down[..., 2:])
    return torch.cat([across, down], 1)


def reconstruction(guess: Tensor, truth: Tensor, gradient_weight: float = 1) -> Tensor:
    """(5). ∇ is linear, so the error's serves for both pictures'."""
    error = guess - truth
    return error.square().mean() + gradient_weight * gradient(error).square().mean()


def gradient_prior(transmission: Tensor, reflection: Tensor) -> Tensor:
    """(7): how much the transmission's edges lie on or beside the reflection's."""
    own, other = (gradient(p.mean(1, keepdim=True)).abs() for p in (transmission, reflection))
    nearby = functional.max_pool2d(other, WINDOW_PX, 1, WINDOW_PX // 2)
    return (own * nearby).sum(1).mean()
