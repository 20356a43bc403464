"""A sheet of validation pictures, as each of a few models leaves them."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import safetensors.torch

from ...core.arrays import RGB
from ...core.metrics import psnr
from ...core.sheet import draw_sheet
from ..checkpoint import Checkpoint
from ..trained import Trained
from .data import Pair

COMPARISON_FILE = "validation.jpg"
_ROWS, _CELL_PX = 6, (360, 270)


def draw_comparison(
    pairs: Sequence[Pair], like: Trained, checkpoints: Mapping[str, Checkpoint]
) -> bytes:
    """Return a JPEG with a row for each of some pairs: I, each checkpoint's result, and T."""
    models = {name: replace(like, network=deepcopy(like.network)) for name in checkpoints}
    for name, checkpoint in checkpoints.items():
        models[name].network.load_state_dict(safetensors.torch.load(checkpoint.weights))
    cells: list[tuple[str, RGB | None]] = []
    for pair in pairs[:: -(-len(pairs) // _ROWS)]:
        results = {name: model.predict(pair.blended).transmission for name, model in models.items()}
        for name, picture in ({"blended": pair.blended} | results).items():
            cells.append((f"{name}: {psnr(picture, pair.transmission):.2f} dB", picture))
        cells.append((f"transmission: {pair.id}", pair.transmission))
    return draw_sheet(cells, [_CELL_PX[0]] * (len(models) + 2), _CELL_PX[1])
