"""All that a run needs to go on, as one safetensors file, so that it is replaced as a whole."""

from pathlib import Path

import msgspec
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


def encode_state(record: Record, tensors: Tensors) -> bytes:
    tensors = {name: tensor.cpu() for name, tensor in tensors.items()}
    tensors["record"] = _as_tensor(msgspec.json.encode(record))
    seal = {"format_version": torch.tensor(FORMAT_VERSION), "digest": _as_tensor(_digest(tensors))}
    return to_safetensors(tensors | seal)


def decode_state(data: bytes, path: Path) -> tuple[Record, Tensors]:
    try:
        tensors = safetensors.torch.load(data)
        require_format(int(tensors.pop("format_version")), FORMAT_VERSION, path)
        if _as_bytes(tensors.pop("digest")) != _digest(tensors):
            raise ValueError
        return msgspec.json.decode(_as_bytes(tensors.pop("record")), type=Record), tensors
    except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, ValueError):
        raise UnglassError(
            f"{path} is damaged, or is not from unglass, so this run cannot go on. To start from "
            f"its best weights, pass --init {path.parent} and another --name."
        ) from None


def _digest(tensors: Tensors) -> bytes:
    """safetensors checks its header and its length, but not its numbers."""
    each = [name + digest(_as_bytes(tensors[name])) for name in sorted(tensors)]
    return digest("".join(each).encode()).encode()


def _as_tensor(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _as_bytes(tensor: Tensor) -> bytes:
    return tensor.contiguous().view(-1).view(torch.uint8).numpy().tobytes()
