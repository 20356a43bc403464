"""Contact sheets: many pictures in one, to take in at a glance."""

import io
from collections.abc import Sequence
from itertools import accumulate

from PIL import Image, ImageDraw, ImageFont, ImageOps

from .arrays import RGB

_GAP_PX, _CAPTION_PX = 6, 18


def draw_sheet(
    cells: Sequence[tuple[str, RGB | None]], widths: Sequence[int], height: int
) -> bytes:
    """Return a JPEG of the pictures, row by row in columns of `widths`, each above its caption."""
    lefts = list(accumulate((width + _GAP_PX for width in widths[: len(cells)]), initial=_GAP_PX))
    pitch = height + _CAPTION_PX + _GAP_PX
    sheet = Image.new("RGB", (lefts[-1], -(-len(cells) // len(widths)) * pitch + _GAP_PX), "white")
    for index, (caption, image) in enumerate(cells):
        row, column = divmod(index, len(widths))
        tile = Image.new("RGB", (widths[column], height + _CAPTION_PX), "whitesmoke")
        if image is not None:
            size = widths[column], height
            tile.paste(ImageOps.pad(Image.fromarray(image), size, color="whitesmoke"))
        ImageDraw.Draw(tile).text((3, height + 2), caption, "black", ImageFont.load_default(12))
        sheet.paste(tile, (lefts[column], _GAP_PX + row * pitch))
    buffer = io.BytesIO()
    sheet.save(buffer, "JPEG", quality=85, optimize=True)
    return buffer.getvalue()
