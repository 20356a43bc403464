"""The verdict on a triplet, or on as much of one as has been shot."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import asdict

from .errors import UnreadableImageError
from .geometry import mean_shift_px
from .image import Photo
from .measure import Measures, measure
from .report import Code, Finding, Report
from .words import MAX_SHIFT_PERCENT, Backing, Role

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Limits:
    shift_percent: float = MAX_SHIFT_PERCENT  # of the long side
    settings_ev: float = 0.2  # under the third of a stop that cameras step by


DEFAULT_LIMITS = Limits()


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
    photos: Mapping[Role, Photo], backing: Backing | None = None, limits: Limits = DEFAULT_LIMITS
) -> Report:
    """Check the shots given. One that cannot be read is a finding like any other."""
    unreadable = tuple(_unreadable(photos))
    if unreadable or Role.BLENDED not in photos:
        return Report(unreadable)
    photos = developed_alike(photos)
    measures = measure(photos)
    settings = photos[Role.BLENDED].header.settings
    reflection = photos.get(Role.REFLECTION)
    matrix = measures.matrix
    return Report(
        findings=(
            *_judge_frames(measures),
            *_judge_alignment(photos, measures, limits),
            *_judge_settings(photos, backing, limits),
        ),
        shift_px=None if matrix is None else round(mean_shift_px(matrix, measures.size), 3),
        matrix=None if matrix is None else tuple(map(tuple, matrix.round(7).tolist())),
        turns=measures.turns,
        width_px=measures.size[0],
        height_px=measures.size[1],
        reflection_ev=reflection.header.settings.brighter_than_ev(settings) if reflection else None,
        **asdict(settings),
    )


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


def _judge_frames(measures: Measures) -> Iterator[Finding]:
    for role, earlier in measures.copies.items():
        message = (
            f"{role.letter} is the same picture as {earlier.letter}. Shoot {role.letter} anew."
        )
        yield Finding(Code.DUPLICATE, "error", message, role)
    for role, (width, height) in measures.other_sizes.items():
        message = (
            f"{role.letter} is {width}×{height} px but I is {measures.size[0]}×{measures.size[1]}. "
            "Keep one lens, size and file type for the whole triplet."
        )
        yield Finding(Code.SIZE_MISMATCH, "error", message, role)


def _judge_alignment(
    photos: Mapping[Role, Photo], measures: Measures, limits: Limits
) -> Iterator[Finding]:
    role = Role.TRANSMISSION
    if role not in photos or role in measures.other_sizes:
        return
    if measures.matrix is None:
        message = (
            "I and T share too little detail to tell whether the camera moved. "
            "Frame something with texture, or weaken the reflection, and retake the triplet."
        )
        yield Finding(Code.UNMEASURABLE, "error", message, role)
        return
    shift_px = mean_shift_px(measures.matrix, measures.size)
    limit_px = limits.shift_percent / 100 * max(measures.size)
    if shift_px > limit_px:
        message = (
            f"Camera moved {shift_px:.1f} px between I and T (limit {limit_px:.1f}). "
            "Steady the tripod, then retake the triplet."
        )
        yield Finding(Code.MISALIGNED, "error", message, role)


def _judge_settings(
    photos: Mapping[Role, Photo], backing: Backing | None, limits: Limits
) -> Iterator[Finding]:
    settings = photos[Role.BLENDED].header.settings
    for role, photo in photos.items():
        ev = photo.header.settings.brighter_than_ev(settings)
        # A mirror is far brighter than glass, so its shot is rightly given less light.
        may_be_mirror = role is Role.REFLECTION and backing != Backing.BLACK
        if ev is None or abs(ev) <= limits.settings_ev or (may_be_mirror and backing):
            continue
        message = (
            f"The camera exposed {role.letter} {abs(ev):.1f} EV {'more' if ev > 0 else 'less'} "
            "than I. Lock shutter, aperture and ISO, then retake it."
        )
        yield Finding(Code.EXPOSURE_DRIFT, "warning" if may_be_mirror else "error", message, role)
