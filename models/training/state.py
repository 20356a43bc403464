"""All that a run needs to go on, as one safetensors file, so that it is replaced as a whole."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ...core.errors import UnglassError, require_format
from ...core.files import digest
from ..checkpoint import FORMAT_VERSION, Plan, Scores
from ..trained import to_safetensors
from .learner import Tensors

STATE_FILE = "state.safetensors"


class Validation(msgspec.Struct, frozen=True):
    step: int
    scores: Scores


class Record(msgspec.Struct):
    """The part of the state that is no tensor."""

    plan: Plan
    step: int = 0
    seconds: float = 0  # of training and validation, over all sittings
    validations: list[Validation] = []

    @property
    def best(self) -> Validation | None:
        """The earliest of the highest PSNR."""
        return max(self.validations, key=lambda each: each.scores.psnr, default=None)

    @property
    def progress(self) -> tuple[int, int]:
        return self.step, len(self.validations)

    @property
    def is_due(self) -> bool:
        """Whether this step gets validated. So does a start from `--init`, which may stay best."""
        is_trained = bool(self.step or self.plan.started_from)
        return is_trained and self.step % self.plan.schedule.validate_every == 0

    @property
    def is_validated(self) -> bool:
        return bool(self.validations) and self.validations[-1].step == self.step


@dataclass(frozen=True)
class State:
    record: Record
    tensors: Tensors  # the learner's
    best: bytes  # the best weights as they are published; none before the first validation

    def encode(self) -> bytes:
        tensors = {name: tensor.cpu() for name, tensor in self.tensors.items()}
        tensors["record"] = _as_tensor(msgspec.json.encode(self.record))
        tensors["best"] = _as_tensor(self.best)
        tensors["digest"] = _as_tensor(_digest(tensors))
        return to_safetensors(tensors | {"format_version": torch.tensor(FORMAT_VERSION)})

    @classmethod
    def decode(cls, data: bytes, path: Path) -> Self:
        try:
            tensors = safetensors.torch.load(data)
            require_format(int(tensors.pop("format_version")), FORMAT_VERSION, path)
            if _as_bytes(tensors.pop("digest")) != _digest(tensors):
                raise ValueError
            record = msgspec.json.decode(_as_bytes(tensors.pop("record")), type=Record)
            return cls(record, tensors, _as_bytes(tensors.pop("best")))
        except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, ValueError):
            raise UnglassError(
                f"{path} is damaged, or is not from unglass, so this run cannot go on. To start "
                f"from its best weights, pass --init {path.parent} and another --name."
            ) from None


def _digest(tensors: Tensors) -> bytes:
    """safetensors checks its header and its length, but not its numbers."""
    each = [name + digest(_as_bytes(tensors[name])) for name in sorted(tensors)]
    return digest("".join(each).encode()).encode()


def _as_tensor(data: bytes) -> Tensor:
    return torch.tensor(np.frombuffer(data, np.uint8))


def _as_bytes(tensor: Tensor) -> bytes:
    return tensor.contiguous().view(-1).view(torch.uint8).numpy().tobytes()
