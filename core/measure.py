"""Bring the shots of a sample into one frame, and take the numbers that the checks judge."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from .align import measure_alignment
from .arrays import Gray, Matrix, Size, size_of
from .geometry import rescale, warp
from .image import Photo, fit, resize
from .words import Role


@dataclass(frozen=True)
class Measures:
    size: Size  # of I, in full
    turns: dict[Role, int]
    other_sizes: dict[Role, Size]  # of the shots that differ from I however they are turned
    copies: dict[Role, Role]  # a shot, and the earlier one whose picture it repeats
    matrix: Matrix | None  # at full size


def measure(photos: Mapping[Role, Photo]) -> Measures:
    """Measure readable photos, of which one is `blended`."""
    first = photos[Role.BLENDED]
    size = first.header.size
    options = {role: _possible_turns(photo, first) for role, photo in photos.items()}
    turns = {role: (possible or [0])[0] for role, possible in options.items()}
    blended, matrix = first.gray, None
    explained = np.zeros_like(blended)
    for turn in options.get(Role.TRANSMISSION, ()):
        transmission = np.rot90(photos[Role.TRANSMISSION].gray, turn)
        if alignment := measure_alignment(blended, transmission):
            turns[Role.TRANSMISSION] = turn
            matrix = rescale(alignment.matrix, size_of(blended), size)
            explained = warp(transmission, alignment.matrix)
            break
    if options.get(Role.REFLECTION):
        reflection = photos[Role.REFLECTION].gray
        turns[Role.REFLECTION] = _best_turn(
            reflection, blended, explained, options[Role.REFLECTION]
        )
    return Measures(
        size=size,
        turns={role: turn for role, turn in turns.items() if turn},
        other_sizes={role: photos[role].header.size for role in photos if not options[role]},
        copies={
            later: earlier
            for earlier, later in combinations(photos, 2)
            if np.array_equal(photos[earlier].preview, photos[later].preview)
        },
        matrix=matrix,
    )


def _possible_turns(photo: Photo, blended: Photo) -> list[int]:
    """Return the turns that give `photo` the size of I, first the one that I's sensor implies."""
    implied = blended.header.orientation.turns - photo.header.orientation.turns
    turns = [(implied + extra) % 4 for extra in range(4)]
    return [t for t in turns if photo.header.size[:: -1 if t % 2 else 1] == blended.header.size]


def _best_turn(reflection: Gray, blended: Gray, transmission: Gray, turns: list[int]) -> int:
    """Return the turn under which B looks most like I − T; the first unless another is clear."""

    def detail(image: Gray) -> Gray:
        small = resize(image, fit(size_of(image), 96)).astype(np.float32)
        return np.tanh((small - cv2.GaussianBlur(small, (0, 0), 3)) / 8)

    residual, seen = detail(cv2.subtract(blended, transmission)), detail(reflection)
    likeness = [
        cv2.matchTemplate(residual, np.rot90(seen, turn), cv2.TM_CCOEFF_NORMED).item()
        for turn in turns
    ]
    likeness[0] += 0.15
    return turns[int(np.argmax(likeness))]
