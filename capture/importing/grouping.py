"""Which shots of a sequence make up triplets, going by their thumbnails alone.

I is T plus a reflection, so three shots fit if T explains a part of I, and B looks like the rest.
The triplets that fit best in sum are chosen. Each then moves on to its last takes that fit as well.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product, takewhile

import numpy as np

from ...core.arrays import Gray
from ...core.image import Photo
from ...core.likeness import THUMBNAIL_PX, detail, likeness, surplus, thumbnail
from ...core.parallel import parallel_map
from ...core.report import Code, Finding
from ...core.words import Role

Places = tuple[int, ...]  # of I, B and T in the sequence

GLANCE_ROW = np.dtype((np.uint8, THUMBNAIL_PX))
REACH = 9  # T comes at most so many shots after I.
_SHARED = 0.2  # how much more T is like I than like B; unrelated shots stay under 0.15
_RETAKEN = 0.5  # the likeness of two takes; B and T stay under 0.3
_REFLECTED = 0.2  # the likeness of B to what I adds to T; a stray's stays under 0.15
_HOLDS_REFLECTION = 0.4  # the same, where it has to tell an I from a T
_AS_WELL = 0.85  # of the best fit
_SCENE_WEIGHT = 0.4  # B and T add up to I either way round, but T is mostly the stronger part.
_SKIP_COST = 0.08  # for each other shot between I and T

_IN_DOUBT = "Look at it in `capture review`, and accept or exclude it."
_STRAY_B = f"B does not show the reflection that is in I, so it may be a stray photo. {_IN_DOUBT}"
_NO_T = f"T shows the next triplet's reflection, so it may be a take of that one's I. {_IN_DOUBT}"
_SWAPPED = f"B shows more of I than T does, so they may be swapped. {_IN_DOUBT}"
_LATER_T = f"A later photo may be a retake of T, but it fits worse and is not used. {_IN_DOUBT}"
_OTHER_I = f"The scene was shot again between I and B, so I may be another triplet's. {_IN_DOUBT}"


@dataclass(frozen=True)
class Group:
    places: Places
    aside: tuple[int, ...]  # the earlier takes
    doubts: tuple[Finding, ...]


def glance(photo: Photo) -> Gray:
    """Return the 16 kB that grouping needs of a photo. A portrait is laid on its side."""
    gray = np.asarray(photo.decode(256).convert("L"))
    lying = np.rot90(gray) if gray.shape[0] > gray.shape[1] else gray
    return np.rint(thumbnail(lying)).astype(np.uint8)


def group(glances: Sequence[Gray], workers: int | None = None) -> list[Group]:
    """Find the triplets among shots that are given in the order in which they were taken."""
    roll, groups, start = _Roll(glances), list[Group](), 0
    chosen = _best_chain([*parallel_map(roll.candidates, range(len(glances)), workers, "Grouping")])
    for first, following in zip(chosen, [*chosen[1:], None], strict=False):
        end = following[0] if following else len(glances)
        places = roll.last_takes(first, end)
        others = [x for x in range(max(start, first[0] - REACH), max(places)) if x not in places]
        aside = tuple(x for x in others if any(roll.are_takes(x, place) for place in places))
        groups.append(Group(places, aside, tuple(roll.doubts(places, end, following))))
        start = max(places) + 1
    return groups


def _best_chain(candidates: Sequence[dict[Places, float]]) -> list[Places]:
    """Given the scores of the triplets that each shot may begin, return the best run of them."""
    totals, picks = [0.0] * (len(candidates) + 1), dict[int, Places]()
    for start in reversed(range(len(candidates))):
        totals[start] = totals[start + 1]
        for places, score in candidates[start].items():
            if (total := score + totals[places[-1] + 1]) > totals[start]:
                totals[start], picks[start] = total, places
    chain: list[Places] = []
    for start in sorted(picks):
        if not chain or start > chain[-1][-1]:
            chain.append(picks[start])
    return chain


class _Roll:
    """Comparisons of shots that lie close together. Only the latest are remembered."""

    def __init__(self, glances: Sequence[Gray]) -> None:
        self._glances = glances
        self._detail = lru_cache(64)(lambda x: detail(glances[x].astype(np.float32)))
        self._pair = lru_cache(1024)(lambda x, y: _match(self._detail(x), self._detail(y)))
        self._surplus = lru_cache(64)(self._measure_surplus)

    def candidates(self, i: int) -> dict[Places, float]:
        """Score the triplets that shot `i` could be the I of."""
        later = range(i + 1, min(i + REACH + 1, len(self._glances)))
        return {
            (i, b, t): self._fit(i, b, t) - _SKIP_COST * (t - i - 2)
            for b, t in combinations(later, 2)
            if self._shared(i, b, t) > _SHARED
        }

    def last_takes(self, first: Places, end: int) -> Places:
        """Return the latest takes before `end` that fit together about as well as `first`."""
        i, b, t = first
        enough = _AS_WELL * self._fit(*first)

        def fits(*places: int) -> bool:
            return self._shared(*places) > _SHARED and self._fit(*places) >= enough

        def is_retake(x: int) -> bool:
            return (fits(i, x, t) or fits(i, b, x)) and not self._begins_anew(x, b, t)

        free = [*range(i, t + 1), *takewhile(is_retake, self._late_takes(first, end))]
        takes = [[x for x in free if x == place or self.are_takes(x, place)] for place in first]
        latest = sorted(product(*takes), key=sum, reverse=True)
        return next(places for places in latest if places[0] < min(places[1:]) and fits(*places))

    def doubts(self, places: Places, end: int, following: Places | None) -> Iterator[Finding]:
        i, b, t = places
        if self._reflected(i, b, t) < _REFLECTED:
            yield Finding(Code.DIFFERENT_SCENE, "error", _STRAY_B, Role.REFLECTION)
        if following and self._is_blended(t, *following[1:]):
            yield Finding(Code.SWAPPED, "error", _NO_T, Role.TRANSMISSION)
        if t - i > 2 and self._likeness(i, b) > self._likeness(i, t) + _SHARED:
            yield Finding(Code.SWAPPED, "error", _SWAPPED, Role.REFLECTION)
        if b < t and any(self._shared(x, b, t) > _RETAKEN for x in range(i + 1, b)):
            yield Finding(Code.DIFFERENT_SCENE, "error", _OTHER_I, Role.BLENDED)
        later = next((x for x in self._late_takes(places, end) if self.are_takes(x, t)), None)
        if later and not self._begins_anew(later, b, t):
            yield Finding(Code.DUPLICATE, "error", _LATER_T, Role.TRANSMISSION)

    def are_takes(self, x: int, y: int) -> bool:
        return self._likeness(x, y) > _RETAKEN

    def _late_takes(self, places: Places, end: int) -> Iterator[int]:
        """Yield the shots before `end` that look like T, after one like B if that comes at once."""
        (_, b, t), start = places, max(places) + 1
        for x in range(start, min(end, start + REACH)):
            if self.are_takes(x, t) or (x == start and self.are_takes(x, b)):
                yield x

    def _begins_anew(self, x: int, b: int, t: int) -> bool:
        """Tell whether `x` shows the scene of `t` through glass again, with `b` or a B to come."""
        backs = [b, *range(x + 1, min(x + REACH, len(self._glances)))]
        return any(self._is_blended(x, back, t) for back in backs)

    def _is_blended(self, x: int, b: int, t: int) -> bool:
        return self._shared(x, b, t) > _SHARED and self._reflected(x, b, t) > _HOLDS_REFLECTION

    def _fit(self, i: int, b: int, t: int) -> float:
        return self._reflected(i, b, t) + _SCENE_WEIGHT * self._shared(i, b, t)

    def _shared(self, i: int, b: int, t: int) -> float:
        """Return how much of the scene I has and B lacks. It is 0 if the three are all alike."""
        return self._likeness(i, t) - self._likeness(b, t)

    def _reflected(self, i: int, b: int, t: int) -> float:
        return _match(self._surplus(i, t), self._detail(b))[0]

    def _likeness(self, x: int, y: int) -> float:
        return self._pair(*sorted((x, y)))[0]

    def _measure_surplus(self, i: int, t: int) -> Gray:
        turns = self._pair(*sorted((i, t)))[1]
        return surplus(self._detail(i), np.rot90(self._detail(t), turns))


def _match(a: Gray, b: Gray) -> tuple[float, int]:
    """Return the likeness of two details, and the quarter turns of `b` that give it."""
    a, b = np.tanh(a / 3), np.tanh(b / 3)
    return max((likeness(a, np.rot90(b, turns)), turns) for turns in (0, 2))
