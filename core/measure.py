"""Bring the shots of a sample into one frame, and take the numbers that the checks judge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from .align import measure_alignment
from .arrays import RGB, Array, Gray, Matrix, Size, size_of
from .colour import to_gray
from .geometry import apply, compose, rescale, resizing, shared_region, warp
from .image import Photo, fit, resize
from .light import Light, measure_light
from .likeness import likeness, sketch, thumbnail
from .metrics import psnr, ssim
from .report import Outline
from .scenes import same_scene, signature
from .sharpness import edge_blur_px, sharper_by, smear_px
from .words import Role

I, B, T = Role  # noqa: E741
_WORKING_PX = 540
_MOTION_WINDOW = 0.015  # of the frame
_MAX_OUTLINES = 20


class _Parts(NamedTuple):
    """What I is made of, in gray at the working size."""

    scene: Gray
    layer: Gray


@dataclass
class Measures:
    """Each is None, or empty, where the shots at hand do not give it."""

    size: Size  # of I, in full
    turns: dict[Role, int] = field(default_factory=dict)
    other_sizes: dict[Role, Size] = field(default_factory=dict)  # however they are turned
    copies: dict[Role, Role] = field(default_factory=dict)  # a shot, and the one that it repeats
    clipped: dict[Role, float] = field(default_factory=dict)  # the share that is blown out
    brightness: dict[Role, float] = field(default_factory=dict)  # the mean 8-bit level
    texture: dict[Role, float] = field(default_factory=dict)  # 0 for a blank wall, up to 1
    likeness: dict[tuple[Role, Role], float] = field(default_factory=dict)
    b_and_t_add_up: float | None = None  # the likeness of T to I − B
    # With a T of I's size:
    psnr: float | None = None
    ssim: float | None = None
    matrix: Matrix | None = None  # at full size
    same_scene: bool | None = None  # by features; asked only where T cannot be aligned
    # With a T that can be aligned at least roughly:
    softness: dict[Role, float] = field(default_factory=dict)  # log2 of the fine detail it lacks
    gain_ev: float | None = None
    tint_ev: float | None = None
    lift_ev: float | None = None
    reflection_strength: float | None = None
    reflection_levels: float | None = None  # where it is strongest
    reflection_blur_px: float | None = None
    b_is_the_reflection: float | None = None  # the likeness of B to I − T
    b_smear_px: float | None = None  # at the working size
    motion: float | None = None  # the share of the frame that changed, in the worst place
    motion_outlines: tuple[Outline, ...] = ()


def measure(photos: Mapping[Role, Photo]) -> Measures:
    """Measure readable photos, given in shooting order, of which one is `blended`."""
    measures = Measures(photos[I].header.size)
    options = {role: _possible_turns(photo, photos[I]) for role, photo in photos.items()}
    measures.other_sizes = {role: photos[role].header.size for role in photos if not options[role]}
    measures.clipped = {role: _clipped_share(photo.gray) for role, photo in photos.items()}
    measures.copies = {
        later: earlier
        for earlier, later in combinations(photos, 2)
        if np.array_equal(photos[earlier].gray, photos[later].gray)
    }
    small = {role: thumbnail(photo.gray) for role, photo in photos.items() if options[role]}
    turns = {role: (possible or [0])[0] for role, possible in options.items()}
    if T in small:
        turns[T] = _best_turn(small[T], sketch(small[I]), options[T])[0]
    seen = _compare(measures, photos[I], photos[T], turns[T]) if T in small else None
    if B in small:
        target = sketch(thumbnail(seen.layer) if seen else small[I])
        turns[B], match = _best_turn(small[B], target, options[B])
        if seen:
            reflection = resize(_working(np.rot90(photos[B].gray, turns[B])), size_of(seen.layer))
            measures.b_is_the_reflection = match
            measures.b_smear_px = smear_px(reflection, seen.layer, seen.scene)

    small = {role: np.rot90(image, turns[role]) for role, image in small.items()}
    sketches = {role: sketch(image) for role, image in small.items()}
    measures.turns = {role: turn for role, turn in turns.items() if turn}
    measures.brightness = {role: float(image.mean()) for role, image in small.items()}
    measures.texture = {role: float(edges.std()) for role, edges in sketches.items()}
    measures.likeness = {
        (a, b): likeness(sketches[a], sketches[b]) for a, b in combinations(small, 2)
    }
    if len(small) == len(Role):
        measures.b_and_t_add_up = likeness(sketch(small[I] - small[B]), sketches[T])
    return measures


def measure_made(photos: Mapping[Role, Photo]) -> Measures:
    """Measure pictures that a program made in one frame, so that there is no shift to look for."""
    measures = Measures(photos[I].header.size)
    if T in photos and photos[T].header.size == measures.size:
        measures.matrix = np.eye(2, 3)
        _score(measures, photos[I].preview, photos[T].preview)
        _reflection(measures, _working(photos[I].preview), _working(photos[T].preview), np.s_[:, :])
    return measures


def _compare(measures: Measures, blended: Photo, transmission: Photo, turns: int) -> _Parts | None:
    """Take the measures of I against T. Return I's two parts, if T can be laid over it."""
    colour, gray = (
        np.ascontiguousarray(np.rot90(image, turns))
        for image in (transmission.preview, transmission.gray)
    )
    _score(measures, blended.preview, colour)
    alignment = measure_alignment(blended.gray, gray)
    if alignment and alignment.is_precise:
        measures.matrix = rescale(alignment.matrix, size_of(gray), measures.size)
    else:
        measures.same_scene = same_scene(signature(blended.preview), signature(colour))
    if not alignment:
        return None
    region = shared_region(alignment.matrix, size_of(gray))
    # Nearest, since interpolation would itself soften T.
    moved = warp(gray, alignment.matrix, cv2.INTER_NEAREST)
    measures.softness[T] = sharper_by(blended.gray[region], moved[region])
    measures.softness[I] = -measures.softness[T]

    view = _working(blended.preview)
    size, matrix = size_of(view), rescale(alignment.matrix, size_of(gray), size_of(view))
    scene = warp(_working(colour), matrix, cv2.INTER_CUBIC)
    rows, columns = region = shared_region(matrix, size)
    if not (light := _reflection(measures, view, scene, region)):
        return None
    parts = _Parts(to_gray(scene), np.zeros(size[::-1], np.float32))
    parts.layer[region] = light.layer
    measures.reflection_levels = float(
        np.quantile(abs(cv2.blur(light.layer, (9, 9))[::4, ::4]), 0.99)
    )
    from_half = np.array([[2.0, 0, columns.start], [0, 2, rows.start]])
    measures.motion, measures.motion_outlines = _motion(
        light.changed(), compose(resizing(size, measures.size), from_half)
    )
    return parts


def _score(measures: Measures, blended: RGB, transmission: RGB) -> None:
    if min(blended.shape[:2]) >= 7:
        measures.psnr, measures.ssim = psnr(blended, transmission), ssim(blended, transmission)


def _reflection(
    measures: Measures, view: RGB, scene: RGB, region: tuple[slice, slice]
) -> Light | None:
    """Measure the light in the `region` that I and T share, at the working size."""
    to_full, view, scene = measures.size[0] / view.shape[1], view[region], scene[region]
    if min(view.shape[:2]) < 40 or not (light := measure_light(view, scene)):
        return None
    measures.gain_ev, measures.tint_ev = light.gain_ev, light.tint_ev
    measures.lift_ev, measures.reflection_strength = light.lift_ev, light.strength
    blur_px = edge_blur_px(light.layer, to_gray(scene))
    measures.reflection_blur_px = blur_px and blur_px * to_full
    return light


def _motion(changed: Gray, to_full: Matrix) -> tuple[float, tuple[Outline, ...]]:
    """Return the share of the frame that changed where changes are densest, and their outlines."""
    side = round(np.sqrt(changed.size * _MOTION_WINDOW))
    density = cv2.blur(changed.astype(np.float32), (side, side), borderType=cv2.BORDER_CONSTANT)
    dense: Gray = changed & (density > 0.1)
    blobs = cv2.morphologyEx(dense, cv2.MORPH_CLOSE, np.ones((9, 9)))
    contours, _ = cv2.findContours(blobs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:_MAX_OUTLINES]
    corners = (apply(to_full, cv2.approxPolyDP(contour, 1, True)[:, 0]) for contour in largest)
    outlines = tuple(tuple((round(x), round(y)) for x, y in xy) for xy in corners if len(xy) > 2)
    return float(density.max()) * _MOTION_WINDOW, outlines


def _working(image: Array) -> Array:
    """Return the picture at about the size that the measures of light are made for."""
    while max(image.shape) > 1.5 * _WORKING_PX:
        image = resize(image, fit(size_of(image), max(image.shape) // 2))
    scale = _WORKING_PX / max(image.shape)
    size = (max(1, round(side * scale)) for side in size_of(image))
    return image if 0.9 < scale < 1.1 else cv2.resize(image, tuple(size))


def _clipped_share(image: Gray) -> float:
    return np.count_nonzero(image >= 250) / image.size


def _possible_turns(photo: Photo, blended: Photo) -> list[int]:
    """Return the turns that give `photo` the size of I, first the one that I's sensor implies."""
    implied = blended.header.orientation.turns - photo.header.orientation.turns
    turns = [(implied + extra) % 4 for extra in range(4)]
    return [t for t in turns if photo.header.size[:: -1 if t % 2 else 1] == blended.header.size]


def _best_turn(small: Gray, target: Gray, turns: list[int]) -> tuple[int, float]:
    """Return the turn that fits the target, the first unless another is clearly better."""
    edges = sketch(small)
    matches = {turn: likeness(target, np.rot90(edges, turn)) for turn in turns}
    best = max(turns, key=lambda turn: matches[turn] + 0.15 * (turn == turns[0]))
    return best, matches[best]
