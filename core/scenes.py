"""Which pictures show the same scene, whatever the framing, the light and the camera."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np

from .arrays import RGB, Array
from .colour import to_gray
from .image import fit, resize
from .piles import MAX_PILES, Piles

Signature = Array  # one FEATURE for each corner found
FEATURE = np.dtype([("xy", np.uint16, 2), ("bits", np.uint8, 32)])

_SIZE_PX = 400
_CELL_PX = 12
_MIN_CELLS = 11  # Unrelated pictures reach 6, and two still lifes that share a prop 10.
_NEAR_BITS = 32
_VOTE_PX = 64
_MIN_VOTES = 1.75
_CANDIDATES_EACH = 6
_CHUNK = 1 << 16
_PILE_PICTURES = 500
_REACH_PICTURES, _MAX_REACH = 8000, 12  # The more features, the more are sorted between two twins.
_SHIFTS = 2 * _SIZE_PX // _VOTE_PX + 1  # along each axis
# A feature among those of all pictures, and two of them: the earlier's row above the later's.
_ROW = np.dtype([("bits", np.uint64, 4), ("xy", np.uint16, 2), ("row", "u4"), ("scene", "u4")])
_TWINS = np.dtype([("rows", np.int64), ("shift", np.uint8)])


def signature(image: RGB) -> Signature:
    gray = resize(to_gray(image), fit(image.shape[1::-1], _SIZE_PX))
    gray = cv2.createCLAHE(3, (4, 4)).apply(gray)  # so that dim corners count too
    orb = cv2.ORB.create(500, 1.25, 6, edgeThreshold=16, patchSize=25, fastThreshold=7)
    points, bits = orb.detectAndCompute(gray, None) if min(gray.shape) > 32 else ((), None)
    features = np.zeros(len(points), FEATURE)
    if points:
        features["xy"], features["bits"] = np.rint(cv2.KeyPoint.convert(points)), bits
    return features


def same_scene(a: Signature, b: Signature) -> bool:
    """Tell whether corners in enough different places match under one shift, turn and zoom."""
    if min(len(a), len(b)) < _MIN_CELLS:
        return False
    distance, nearest = cv2.batchDistance(
        a["bits"], b["bits"], cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2
    )
    distinct = distance[:, 0] < 0.8 * distance[:, 1]
    if distinct.sum() < _MIN_CELLS:
        return False
    here, there = (
        a["xy"][distinct].astype("f"),
        b["xy"].take(nearest[distinct, 0].astype(int), axis=0).astype("f"),
    )
    _, inliers = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=6, maxIters=500)
    cells = (np.unique(xy[inliers[:, 0] > 0] // _CELL_PX, axis=0) for xy in (here, there))
    return min(map(len, cells)) >= _MIN_CELLS


class Groups(dict[str, str]):
    """Disjoint sets, each led by its least member."""

    def leader(self, member: str) -> str:
        while member in self:
            self[member] = self.get(self[member], self[member])  # a shorter way for the next time
            member = self[member]
        return member

    def join(self, a: str, b: str) -> None:
        first, second = sorted((self.leader(a), self.leader(b)))
        if first != second:
            self[second] = first


def merge_scenes(
    signatures: Sequence[Signature], scenes: Sequence[str], apart: Container[str] = ()
) -> list[str]:
    """Return each picture's scene once those that look alike are one, under the least name.

    A scene in `apart` was set apart on purpose, and is never merged into another.
    """
    groups = Groups()
    for a, b in candidate_pairs(signatures, scenes):
        first, second = sorted((groups.leader(scenes[a]), groups.leader(scenes[b])))
        if first != second and second not in apart and same_scene(signatures[a], signatures[b]):
            groups.join(first, second)
    return [groups.leader(scene) for scene in scenes]


def candidate_pairs(
    signatures: Sequence[Signature], scenes: Sequence[str]
) -> list[tuple[int, int]]:
    """Return the (earlier, later) indices across scenes that are worth a try, likeliest first.

    Trying all pairs would take an hour for 2,000 pictures. Instead, twin features vote for their
    two pictures and a rough displacement: true twins agree on it, and chance ones scatter.
    """
    if len(set(scenes)) < 2:
        return []
    numbers = {scene: number for number, scene in enumerate(scenes)}
    chosen, taken = [], Counter[int]()
    for pair in _by_votes(signatures, np.array([numbers[scene] for scene in scenes])):
        if min(taken[pair[0]], taken[pair[1]]) < _CANDIDATES_EACH:
            chosen.append(pair)
            taken.update(pair)
    return chosen


def _by_votes(signatures: Sequence[Signature], scene: Array) -> Iterator[tuple[int, int]]:
    """Yield the pairs of pictures that got enough votes for one displacement, most first.

    Features are piled by their bits and twins by the earlier picture, so memory holds one pile.
    """
    starts = np.cumsum([0, *map(len, signatures)])
    count = min(MAX_PILES, -(-len(signatures) // _PILE_PICTURES))
    reach = min(_MAX_REACH, -(-len(signatures) // _REACH_PICTURES))
    with closing(Piles(count, _ROW)) as features, closing(Piles(count, _TWINS)) as twins:
        for part in range(16):
            for rows in _rows(signatures, starts, scene):
                features.deal(rows, rows["bits"].view(np.uint16)[:, part])
            for rows in features.take():
                for found in _twins(rows, part, reach):
                    twins.deal(found, starts.searchsorted(found["rows"] >> 32, "right"))
            # A plain corner has twins in many pictures, and says little about any of them.
            uses = np.zeros(starts[-1], np.uint8)
            for found in twins.take():
                found = found.take(np.unique(found["rows"], return_index=True)[1])
                twins.deal(found, starts.searchsorted(found["rows"] >> 32, "right"))
                np.add.at(uses, np.concatenate(divmod(found["rows"], 1 << 32)), np.uint8(1))
        tallies = [_tally(found, uses, starts) for found in twins.take()]
    pairs, votes = map(np.concatenate, zip(*tallies, strict=True))
    for pair in dict.fromkeys(pairs[np.lexsort((pairs, -votes))].tolist()):
        yield divmod(pair, len(starts))


def _rows(signatures: Sequence[Signature], starts: Array, scene: Array) -> Iterator[Array]:
    """Yield the features of a few pictures at a time. `starts` has each picture's first row."""
    for first in range(0, len(signatures), 100):
        last = min(first + 100, len(signatures))
        features = np.frombuffer(
            b"".join(signatures[i].tobytes() for i in range(first, last)), FEATURE
        )
        rows = np.empty(len(features), _ROW)
        rows["bits"], rows["xy"] = features["bits"].view(np.uint64), features["xy"]
        rows["row"] = np.arange(starts[first], starts[last])
        rows["scene"] = scene[first:last].repeat(np.diff(starts[first : last + 1]))
        yield rows


def _twins(rows: Array, part: int, reach: int) -> Iterator[Array]:
    """Yield near-equal rows of two scenes: within `reach` when sorted by a part of their bits."""
    halves = rows["bits"].view(np.uint16)
    keys = np.empty((len(rows), 4), "<u2")  # two parts, above the row's place
    keys.view("<u4")[:, 0] = np.arange(len(rows), dtype=np.uint32)
    keys[:, 2], keys[:, 3] = halves[:, part - 1], halves[:, part]
    keys.view("<u8")[:, 0].sort()
    for start in range(0, len(rows), _CHUNK):
        ranked = rows.take(keys.view("<u4")[start : start + _CHUNK + reach, 0])
        words, gaps = np.ascontiguousarray(ranked["bits"].T), np.zeros(len(ranked), np.uint8)
        for gap in range(reach, 0, -1):  # The nearest wins.
            apart = sum((np.bitwise_count(w[:-gap] ^ w[gap:]) for w in words), np.uint16(0))
            gaps[:-gap][apart < _NEAR_BITS] = gap
        near = np.flatnonzero(gaps[:_CHUNK])
        near = near[ranked["scene"][near] != ranked["scene"][near + gaps[near]]]
        pairs = np.array([near, near + gaps[near]])
        a, b = ranked.take(np.where(np.less(*ranked["row"][pairs]), pairs, pairs[::-1]))
        dx, dy = ((a["xy"] + _SIZE_PX - b["xy"]) // _VOTE_PX).T
        found = np.empty(len(near), _TWINS)
        found["rows"], found["shift"] = (
            a["row"].astype(np.int64) << 32 | b["row"],
            dx * _SHIFTS + dy,
        )
        yield found


def _tally(twins: Array, uses: Array, starts: Array) -> tuple[Array, Array]:
    """Return the pairs of pictures, each as one number, and their votes where they are enough."""
    a, b = divmod(twins["rows"], 1 << 32)
    earlier, later = (starts.searchsorted(rows, "right") - 1 for rows in (a, b))
    ballots = (earlier * len(starts) + later) * _SHIFTS**2 + twins["shift"]
    ballots, cast = np.unique(ballots, return_inverse=True)
    votes = np.bincount(cast, weights=2 / (uses[a] + uses[b]))
    return ballots[votes >= _MIN_VOTES] // _SHIFTS**2, votes[votes >= _MIN_VOTES]
