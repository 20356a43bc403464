"""A network as it learns: one step at a time, and every tensor that the next step depends on."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from ...core.arrays import Array
from ..checkpoint import Schedule
from ..trained import NotFiniteError, place, to_tensor
from .machine import Machine

Tensors = dict[str, Tensor]


class Learner:
    """`objective` holds `network`. `averaged` is the copy that gets validated and kept."""

    def __init__(
        self,
        network: nn.Module,
        objective: nn.Module,
        schedule: Schedule,
        machine: Machine,
        crops_at_once: int,
        optimiser: Callable[[nn.Module, float], Optimizer] | None = None,
    ) -> None:
        self._network, self._objective = network, place(objective, machine.device).train()
        self._schedule, self._machine, self._crops_at_once = schedule, machine, crops_at_once
        self.averaged = copy.deepcopy(network).eval().requires_grad_(False)
        self._rule = (optimiser or _adam)(objective, schedule.learning_rate)
        self._rates = [group["lr"] for group in self._rule.param_groups]
        self._model, self._optimiser = machine.accelerator.prepare(objective, self._rule)

    def step(self, number: int, blended: Array, transmission: Array) -> dict[str, float]:
        """Take step `number`, from 1, on this process's crops. Return the whole batch's losses."""
        schedule, accelerator = self._schedule, self._machine.accelerator
        losses = self._backward(blended, transmission)
        limit = schedule.max_gradient_norm or math.inf
        norm = float(accelerator.clip_grad_norm_(self._objective.parameters(), limit))
        # In fp16, gradients overflow now and then by design, and the scaler skips that step.
        if not math.isfinite(sum(losses.values()) + (0 if accelerator.scaler else norm)):
            raise NotFiniteError("The loss or its gradient is not finite.")
        warmth = min(1, number / max(1, schedule.warmup_steps))
        for group, rate in zip(self._rule.param_groups, self._rates, strict=True):
            group["lr"] = rate * warmth
        with accelerator.autocast():  # for an optimiser that multiplies matrices
            self._optimiser.step()
        self._optimiser.zero_grad()
        # Early on, the average spans only about the last tenth of the steps.
        self._average(min(schedule.averaging, number / (number + 9)))
        return losses

    def tensors(self) -> Tensors:
        scaler = self._machine.accelerator.scaler
        groups = {
            "objective": self._objective.state_dict(),
            "averaged": self.averaged.state_dict(),
            "scaler": {"scale": torch.tensor(scaler.get_scale())} if scaler else {},
        }
        groups |= {f"moments{n}": state for n, state in self._rule.state_dict()["state"].items()}
        return {f"{group}.{k}": v for group, members in groups.items() for k, v in members.items()}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self._objective.load_state_dict(_group_of(tensors, "objective"))
        self.averaged.load_state_dict(_group_of(tensors, "averaged"))
        moments = {}
        weights = (weight for group in self._rule.param_groups for weight in group["params"])
        for n, weight in enumerate(weights):
            if state := _group_of(tensors, f"moments{n}"):
                # Fused Adam takes it on trust that a moment lies in memory as its weight does.
                moments[n] = {
                    name: value if name == "step" else torch.empty_like(weight.data).copy_(value)
                    for name, value in state.items()
                }
        self._rule.load_state_dict(self._rule.state_dict() | {"state": moments})
        if (scaler := self._machine.accelerator.scaler) and "scaler.scale" in tensors:
            scaler.load_state_dict(scaler.state_dict() | {"scale": float(tensors["scaler.scale"])})

    def _backward(self, blended: Array, transmission: Array) -> dict[str, float]:
        """Add up the gradient over as many passes as memory calls for."""
        machine, totals = self._machine, defaultdict[str, float](float)
        for start in range(0, len(blended), self._crops_at_once):
            part = slice(start, start + self._crops_at_once)
            crops = [to_tensor(each[part], machine.device) for each in (blended, transmission)]
            share = len(crops[0]) / self._schedule.batch_size
            is_last = part.stop >= len(blended)
            with nullcontext() if is_last else machine.accelerator.no_sync(self._model):
                losses = self._model(*crops)
                # The processes' gradients are averaged, where these shares should be summed.
                machine.accelerator.backward(sum(losses.values()) * share * machine.processes)
            for name, loss in losses.items():
                totals[name] += share * loss.item()
        return dict(zip(totals, machine.total(list(totals.values())), strict=True))

    def _average(self, decay: float) -> None:
        olds, news = self.averaged.state_dict(), self._network.state_dict()
        for old, new in zip(olds.values(), news.values(), strict=True):
            old.copy_(old.lerp(new, 1 - decay) if old.is_floating_point() else new)


def _adam(objective: nn.Module, rate: float) -> Optimizer:
    return Adam(objective.parameters(), rate, fused=True)


def _group_of(tensors: Mapping[str, Tensor], group: str) -> Tensors:
    prefix = f"{group}."
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
