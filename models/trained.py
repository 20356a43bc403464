"""The one wrapper that runs any trained network, on a picture of any size."""

import copy
import itertools
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..core.arrays import RGB, Array
from ..core.errors import UnglassError
from ..dataset.sample import Sample
from .checkpoint import Checkpoint
from .methods import Method, find_method
from .model import Prediction, ReflectionKind
from .seen import Seen

_OVERLAP = 1 / 8  # of a tile's side
# One tile takes up to a gigabyte or two, and torch spreads it over the cores by itself.
_ONE_AT_A_TIME = threading.Lock()


class NotFiniteError(UnglassError):
    """A network's numbers have become NaN or infinite."""


@dataclass(frozen=True)
class Trained:
    name: str
    preset: str
    seen: Seen
    method: Method
    network: nn.Module
    version: str | None = None  # the digest of its weights, once they no longer change

    @property
    def reflection_kind(self) -> ReflectionKind | None:
        return self.method.reflection_kind

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"network": copy.deepcopy(self.network).cpu()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Another machine runs the network on its own best device."""
        vars(self).update(state, network=place(state["network"], best_device()))

    def predict(self, blended: RGB, sample: Sample | None = None) -> Prediction:
        """Run in fp32, so that scores agree across machines; in tiles if the picture is large."""
        height, width = blended.shape[:2]
        side = self.method.tile_px(self.network)
        if height * width <= side**2 and max(height, width) <= 4 * side:
            side = max(height, width)
        tiles = list(itertools.product(spans(height, side), spans(width, side)))
        layers = np.zeros((2 if self.reflection_kind else 1, height, width, 3), np.float32)
        for (rows, row_weights), (columns, column_weights) in tiles:
            weights = np.outer(row_weights, column_weights)[..., None]
            for layer, tile in zip(layers, self._run(blended[rows, columns]), strict=False):
                layer[rows, columns] += tile * weights
        reflection = layers[1].clip(-1, 1, out=layers[1]) if self.reflection_kind else None
        return Prediction(_to_bytes(layers[0]), reflection, tiled=len(tiles) > 1)

    def _run(self, blended: RGB) -> list[RGB]:
        device = next(self.network.parameters()).device
        with _ONE_AT_A_TIME, exact_inference():
            outputs = self.network(to_tensor(blended[None], device))
        layers = [out[0].permute(1, 2, 0).cpu().numpy() for out in outputs if out is not None]
        if not all(np.isfinite(layer).all() for layer in layers):
            raise NotFiniteError(f"{self.name} gives NaN: its training diverged. Train it again.")
        return layers


def load_trained(checkpoint: Checkpoint, name: str) -> Trained:
    """Load the model onto a GPU, if there is one."""
    network, config = place(load_network(checkpoint), best_device()).eval(), checkpoint.config
    method = find_method(config.method)
    return Trained(name, config.preset, checkpoint.seen, method, network, config.weights_digest)


def load_network(checkpoint: Checkpoint) -> nn.Module:
    config = checkpoint.config
    method = find_method(config.method)
    try:
        with _Unfilled():
            network = method.network(config.network)
        network.load_state_dict(safetensors.torch.load(checkpoint.weights))
    except (msgspec.ValidationError, safetensors.SafetensorError, RuntimeError, KeyError) as error:
        raise checkpoint.unusable(error) from None
    return network


class _Unfilled(TorchFunctionMode):
    """Draws no first weights, so a network takes memory only as a checkpoint's weights fill it.

    The meta device would do too, but spends a second on importing torch's compiler.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (nn.init.kaiming_uniform_, nn.init.uniform_, Tensor.normal_):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


@contextmanager
def exact_inference() -> Iterator[None]:
    """On CUDA, fp32 convolutions keep only 10 bits unless they are told otherwise."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def precisions(device: str) -> list[str]:
    """Return what the hardware really has, quickest first. Emulated bf16 is slower than fp32."""
    if device == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return ["bf16", "fp16", "fp32"] if has_bf16 else ["fp16", "fp32"]
    has_bf16 = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return ["bf16", "fp32"] if has_bf16 else ["fp32"]


def place(module: nn.Module, device: str | torch.device) -> nn.Module:
    """Move to `device`, channels last: the order that convolutions are quickest in."""
    module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return module


def to_tensor(pictures: Array, device: torch.device) -> Tensor:
    """From uint8 N×H×W×3, return N×3×H×W in 0..1, still channels last in memory."""
    return torch.from_numpy(pictures.copy()).to(device).permute(0, 3, 1, 2) / 255


def to_safetensors(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()})


def spans(length: int, side: int) -> list[tuple[slice, Array]]:
    """Cover `length` with overlapping spans of at most `side`, with weights that add up to 1."""
    overlap = max(1, int(side * _OVERLAP))
    count = max(1, math.ceil((length - overlap) / max(1, side - overlap)))
    size = math.ceil((length + (count - 1) * overlap) / count)
    starts = np.linspace(0, length - size, count).round().astype(int)
    # The pixels at a tile's edge have seen the least, so they count the least.
    weights = np.minimum(np.arange(1, size + 1), np.arange(size, 0, -1)).astype(np.float32)
    total = np.zeros(length, np.float32)
    for start in starts:
        total[start : start + size] += weights
    return [(slice(at, at + size), weights / total[at : at + size]) for at in starts]


def _to_bytes(picture: RGB) -> RGB:
    """Works in place, since a large picture has no room for copies."""
    picture *= 255
    rounded: RGB = picture.clip(0, 255, out=picture).round(out=picture).astype(np.uint8)
    return rounded
