"""`lite` as it is run: by ONNX Runtime, so that it needs no torch.

The graph holds no weights. It takes them from a checkpoint, the package's own or a user's.
"""

import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np
import safetensors.numpy

from ...core.arrays import RGB
from ...dataset.sample import Sample
from ..checkpoint import Checkpoint
from ..model import Prediction
from ..seen import Seen
from .curves import apply_curves, view_of

GRAPH = Path(__file__).with_name("network.onnx")
SHIPPED = Path(__file__).with_name("weights")


class Shape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    view_px: Annotated[int, msgspec.Meta(ge=16, le=1024)]


@dataclass(frozen=True)
class Lite:
    name: str
    preset: str
    seen: Seen = field(repr=False)
    version: str
    view_px: int
    weights: bytes = field(repr=False)
    reflection_kind = None

    @classmethod
    def load(cls, checkpoint: Checkpoint, name: str) -> Self:
        config, weights = checkpoint.config, checkpoint.weights
        try:
            view_px = msgspec.convert(config.network, Shape).view_px
            _session(weights)
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise checkpoint.unusable(error) from None
        return cls(name, config.preset, checkpoint.seen, config.weights_digest, view_px, weights)

    def predict(self, blended: RGB, sample: Sample | None = None) -> Prediction:
        view = view_of(blended, self.view_px)
        inputs = {"view": view.transpose(2, 0, 1)[None] / np.float32(255)}
        curves = _session(self.weights).run(None, inputs)[0][0].transpose(1, 2, 0)
        return Prediction(apply_curves(blended, curves))


@lru_cache(4)
def _session(weights: bytes) -> Any:
    # Its official builds report to their maker, unless they are told this before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options, tensors = onnxruntime.SessionOptions(), safetensors.numpy.load(weights)
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ValueError("some weights are NaN or infinite")
    options.log_severity_level = 4  # What goes wrong is raised too.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(t.astype("f4")) for t in tensors.values()]
    options.add_external_initializers([*tensors], values)
    session = onnxruntime.InferenceSession(GRAPH.read_bytes(), options, ["CPUExecutionProvider"])
    session.weights = values  # It may point into them, and would not keep them alive.
    return session
