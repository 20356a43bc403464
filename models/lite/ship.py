"""For maintainers: `python -m unglass.models.lite.ship RUN` makes a run the package's `lite`."""

import sys
from pathlib import Path

import onnx
import torch
from msgspec.structs import replace
from torch import Tensor

from ...core.files import digest, write_bytes
from ..checkpoint import Checkpoint
from ..trained import load_network, to_safetensors
from .curves import STRIDE_PX
from .model import GRAPH, SHIPPED
from .network import Network


class _Judge(Network):
    def forward(self, view: Tensor) -> Tensor:  # type: ignore[override]
        return self.judge(view)


def weightless_graph() -> bytes:
    """Trace the network for views of any size, with each weight left as a name to be filled."""
    network, view = _Judge(0).eval(), torch.zeros(1, 3, 4 * STRIDE_PX, 5 * STRIDE_PX)
    sides = {axis: STRIDE_PX * torch.export.Dim(f"cells{axis}", min=1) for axis in (2, 3)}
    program = torch.onnx.export(
        network, (view,), dynamic_shapes=[sides], dynamo=True, optimize=False, opset_version=18
    )
    assert program
    model, weights = program.model_proto, network.state_dict()
    for tensor in (tensor for tensor in model.graph.initializer if tensor.name in weights):
        onnx.external_data_helper.set_external_data(tensor, "checkpoint")
        tensor.ClearField("raw_data")
    del model.graph.value_info[:]
    for node in (model.graph, *model.graph.node):
        del node.metadata_props[:]  # They tell where the source lay.
    graph: bytes = model.SerializeToString()
    return graph


def ship(run: Path, folder: Path = SHIPPED) -> None:
    """Copy a run's checkpoint at 16 bits, which halves it."""
    trained = Checkpoint.read(run)
    weights = to_safetensors(load_network(trained).half().state_dict())
    config = replace(trained.config, weights_digest=digest(weights))
    Checkpoint(folder, config, weights, trained.seen).write()


if __name__ == "__main__":
    write_bytes(GRAPH, weightless_graph())
    ship(Path(sys.argv[1]))
