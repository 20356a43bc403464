"""Camera RAW files, through LibRaw."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from PIL import Image

from .arrays import RGB, Size
from .header import DAMAGE, Header, Orientation, Settings, camera_name, positive, sound_tags

if TYPE_CHECKING:
    import rawpy

# Most of these are TIFF inside, where Pillow would find only the thumbnail. So go by the name.
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw", ".orf", ".pef"}
    | {".raf", ".rw2", ".rwl", ".sr2", ".srw"}
)
_TURNS_BY_FLIP = {3: 2, 5: 1, 6: 3}


def raw_size(source: bytes | str) -> Size:
    """Return the sensor's size, of a file's bytes or of its path. Nothing is unpacked."""
    with _opened(source) as raw:
        return raw.sizes.width, raw.sizes.height


def read_raw_header(data: bytes) -> Header:
    """rawpy unpacks every pixel before it tells the exposure, so mind `raw_size` first."""
    exif = Image.Exif()
    with suppress(*DAMAGE):  # rawpy does not give the camera's name.
        exif.load(data)
    with _opened(data) as raw:
        sizes, shot, white_balance = raw.sizes, raw.other, raw.camera_whitebalance
    turns = _TURNS_BY_FLIP.get(sizes.flip, 0)
    exposure = map(positive, (shot.shutter_speed, shot.aperture, shot.iso_speed, shot.focal_length))
    return Header(
        format="RAW",
        mode="RGB",
        size=(sizes.height, sizes.width) if turns % 2 else (sizes.width, sizes.height),
        orientation=Orientation(turns=turns),
        settings=Settings(camera_name(sound_tags(exif)), *exposure),
        taken=f"{shot.timestamp:%Y:%m:%d %H:%M:%S}." if shot.timestamp.year > 1990 else None,
        white_balance=tuple(white_balance) if white_balance[0] > 0 else None,
    )


def develop(data: bytes, white_balance: tuple[float, ...] | None, half_size: bool) -> RGB:
    """Return upright sRGB. Nothing here adapts to the picture, so shots stay comparable."""
    with _opened(data) as raw:
        return raw.postprocess(
            user_wb=list(white_balance) if white_balance else None,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            gamma=(2.4, 12.92),
            half_size=half_size,
        )


@contextmanager
def _opened(source: bytes | str) -> Iterator["rawpy.RawPy"]:
    import rawpy  # Most runs meet no RAW file.

    try:
        with rawpy.imread(source if isinstance(source, str) else io.BytesIO(source)) as raw:
            yield raw
    except rawpy.LibRawError as error:
        raise ValueError("LibRaw cannot read it") from error
