"""Muon (Jordan et al. 2024): momentum, made orthogonal. torch's own takes no convolution."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

_MOMENTUM, _DECAY = 0.95, 0.05
_STEP_RMS = 0.2  # of the learning rate, which is about Adam's (Liu et al. 2025)
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5


class Muon(Optimizer):
    """A bias counts as a matrix of one column, so its step is its momentum at a fixed length."""

    def __init__(self, weights: ParamsT, learning_rate: float) -> None:
        super().__init__(weights, {"lr": learning_rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                state = self.state[weight] = self.state[weight] or {"mean": weight * 0}
                ahead = weight.grad.lerp(state["mean"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                rows = ahead.movedim(1, -1) if ahead.ndim > 1 else ahead  # as it lies in memory
                matrix = orthogonal(rows.reshape(len(rows), -1))
                change = matrix.reshape(rows.shape).movedim(-1, min(1, ahead.ndim - 1))
                weight.mul_(1 - group["lr"] * _DECAY)
                weight.sub_(change, alpha=group["lr"] * _STEP_RMS * max(matrix.shape) ** 0.5)


def orthogonal(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by Newton–Schulz rounds."""
    if len(matrix) > matrix.shape[1]:
        return orthogonal(matrix.T).T
    matrix, (linear, cubic, quintic) = matrix / (matrix.norm() + 1e-12), _QUINTIC
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
