"""The verdict on a triplet, or on as much of one as has been shot."""

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import asdict
from PIL import Image, ImageDraw

from .errors import UnglassError, UnreadableImageError
from .files import write_bytes
from .geometry import mean_shift_px
from .image import Photo, encode_png
from .judge import Judge, Limits
from .measure import measure, measure_made
from .report import Code, Finding, Report
from .words import Backing, Role

FilePath = str | os.PathLike[str]

DEFAULT_LIMITS = Limits()

# Once glibc has freed a block this large, it keeps smaller ones for reuse. It would otherwise map
# the checks' arrays anew for every sample, which takes a quarter of the time.
np.empty(16_000_000, np.uint8)


def check_files(
    blended: FilePath,
    transmission: FilePath,
    reflection: FilePath | None = None,
    backing: Backing | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Report:
    """Check a pair or triplet of files. One that cannot be read raises `UnglassError`."""
    paths = dict(zip(Role, (blended, reflection, transmission), strict=True))
    photos = {role: Photo.open(path) for role, path in paths.items() if path is not None}
    for photo in photos.values():
        photo.verify()
    return check(photos, backing, limits)


def check(
    photos: Mapping[Role, Photo],
    backing: Backing | None = None,
    limits: Limits = DEFAULT_LIMITS,
    *,
    made: bool = False,
) -> Report:
    """Check the shots given. One that cannot be read is a finding like any other.

    Pictures that a program `made` are only measured: nothing can have moved, or be out of order.
    """
    unreadable = tuple(_unreadable(photos))
    if unreadable or Role.BLENDED not in photos:
        return Report(unreadable)
    photos = developed_alike(photos)
    measures = measure_made(photos) if made else measure(photos)
    settings = {role: photo.header.settings for role, photo in photos.items()}
    matrix, reflection = measures.matrix, settings.get(Role.REFLECTION)
    return Report(
        findings=() if made else tuple(Judge(measures, settings, backing, limits).findings()),
        shift_px=None if matrix is None else round(mean_shift_px(matrix, measures.size), 3),
        matrix=None if matrix is None else tuple(map(tuple, matrix.round(7).tolist())),
        turns=measures.turns,
        width_px=measures.size[0],
        height_px=measures.size[1],
        reflection_ev=reflection.brighter_than_ev(settings[Role.BLENDED]) if reflection else None,
        gain_ev=_rounded(measures.gain_ev),
        reflection_strength=_rounded(measures.reflection_strength),
        reflection_blur_px=_rounded(measures.reflection_blur_px),
        psnr=_rounded(measures.psnr),
        ssim=_rounded(measures.ssim),
        **asdict(settings[Role.BLENDED]),
    )


def write_motion_mask(report: Report, path: FilePath) -> None:
    """Write a PNG as large as I, white where something moved. No file is overwritten."""
    if Path(path).exists():
        raise UnglassError(f"{path} exists already. Choose a new name for the mask.")
    mask = Image.new("L", (report.width_px or 1, report.height_px or 1))
    for outline in report.motion_outlines:
        ImageDraw.Draw(mask).polygon(outline, fill=255)
    write_bytes(Path(path), encode_png(mask))


def developed_alike(photos: Mapping[Role, Photo]) -> dict[Role, Photo]:
    """Return the photos in shooting order, any RAW ones under one white balance: I's."""
    first = photos[Role.BLENDED]
    return {role: photos[role].developed_like(first) for role in Role if role in photos}


def _unreadable(photos: Mapping[Role, Photo]) -> Iterator[Finding]:
    for role, photo in photos.items():
        try:
            photo.verify()
        except UnreadableImageError as error:
            yield Finding(Code.UNREADABLE, "error", str(error), role)


def _rounded(value: float | None) -> float | None:
    """JSON has no infinity, which is the PSNR of equal pictures."""
    return round(value, 5) if value is not None and math.isfinite(value) else None
