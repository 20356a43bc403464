"""A sheet of validation pictures, as each of a few models leaves them."""

from collections.abc import Mapping, Sequence

from ...core.arrays import RGB
from ...core.metrics import psnr
from ...core.sheet import draw_sheet
from ..model import Model
from .data import Pair

COMPARISON_FILE = "validation.jpg"
_ROWS, _CELL_PX = 6, (360, 270)


def draw_comparison(pairs: Sequence[Pair], models: Mapping[str, Model]) -> bytes:
    """Return a JPEG with a row for each of some pairs: I, each model's result, and T."""
    cells: list[tuple[str, RGB | None]] = []
    for pair in pairs[:: -(-len(pairs) // _ROWS)]:
        results = {name: model.predict(pair.blended).transmission for name, model in models.items()}
        for name, picture in ({"blended": pair.blended} | results).items():
            cells.append((f"{name}: {psnr(picture, pair.transmission):.2f} dB", picture))
        cells.append((f"transmission: {pair.id}", pair.transmission))
    return draw_sheet(cells, [_CELL_PX[0]] * (len(models) + 2), _CELL_PX[1])
