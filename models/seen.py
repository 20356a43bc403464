"""The scenes that a model was trained on, in a form that can be published with it.

Corners and their places are enough to redraw a picture roughly. So only the corners' binary codes
are kept, sorted, with no place, size or angle, under a part of the file's digest.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import cv2
import msgspec
import numpy as np

from ..core.arrays import Array
from ..core.errors import UnglassError, UnreadableImageError, require_format
from ..core.parallel import parallel_map
from ..core.scenes import Signature
from ..dataset.sample import Sample
from ..dataset.scenes import signature_of
from ..dataset.workspace import Workspace

SEEN_FILE = "seen.msgpack"
FORMAT_VERSION = 1

_DIGITS = 16  # of a digest
_CODE_BYTES = 32
_MAX_CODES = 500_000  # Beyond 1,000 pictures each keeps fewer, and is known in fewer framings.
_MIN_CODES = 50
_NEAR_BITS = 40
_MIN_TWINS = 20  # Two views of a scene seldom have under 24, which shared props can reach too.
_MIN_TWINS_OF_FEW = 10
_CANDIDATES = 6


class Seen(msgspec.Struct, frozen=True):
    codes: dict[str, bytes] = {}  # by digest; a photo that was blended has none
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, signatures: Mapping[str, Signature], photos: Iterable[str] = ()) -> Self:
        """Record pictures by their digests and signatures, and blends' photos by their digests."""
        room = max(_MIN_CODES, _MAX_CODES // max(1, len(signatures)))
        codes = {photo[:_DIGITS]: b"" for photo in photos}
        for name, signature in signatures.items():
            spread = np.linspace(0, len(signature) - 1, min(room, len(signature)), dtype=int)
            codes[name[:_DIGITS]] = b"".join(sorted(map(bytes, signature["bits"][spread])))
        return cls(codes)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            record = msgspec.msgpack.decode(path.read_bytes())
            require_format(record["format_version"], FORMAT_VERSION, path)
            seen = msgspec.convert(record, cls)
            if any(len(codes) % _CODE_BYTES for codes in seen.codes.values()):
                raise ValueError
        except (msgspec.MsgspecError, ValueError, KeyError, TypeError, RecursionError):
            raise UnglassError(f"{path} is damaged. Copy or fetch the model again.") from None
        return seen

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self, order="deterministic")

    def __or__(self, other: "Seen") -> "Seen":
        more = {n: c for n, c in other.codes.items() if len(c) >= len(self.codes.get(n, b""))}
        return Seen(self.codes | more)

    def among(
        self, samples: Sequence[Sample], workspace: Workspace, workers: int | None = None
    ) -> list[str]:
        """Return the ids of the samples that show one of these scenes."""
        if not self.codes:
            return []
        index = _Index(self.codes.values()) if any(self.codes.values()) else None

        def is_seen(sample: Sample) -> bool:
            names = list(source_photos(sample.metadata.synthesis).values())
            with suppress(UnreadableImageError):
                names += [sample.view.digest] if sample.view else []
            if any(name[:_DIGITS] in self.codes for name in names):
                return True
            return bool(index and index.holds(signature_of(sample.view, workspace)["bits"]))

        verdicts = parallel_map(is_seen, samples, workers, "Comparing")
        return [sample.id for sample, seen in zip(samples, verdicts, strict=True) if seen]


def source_photos(synthesis: str | None) -> dict[str, str]:
    """Return the digests of the photos that a stored blend was made from, by role."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):  # Others write that column too.
        photos = json.loads(synthesis or "")["photos"]
        return {role: str(photo["digest"]) for role, photo in photos.items()}
    return {}


class _Index:
    """Pictures' codes, sorted by each eighth of their bits, so that a twin is often a neighbour."""

    def __init__(self, pictures: Iterable[bytes]) -> None:
        self._pictures = [np.frombuffer(p, np.uint8).reshape(-1, _CODE_BYTES) for p in pictures]
        lengths = [len(codes) for codes in self._pictures]
        self._owner = np.repeat(np.arange(len(lengths)), lengths)
        self._words = np.concatenate(self._pictures).view("<u4")
        self._orders = self._words.T.argsort(kind="stable")
        self._keys = np.ascontiguousarray(np.sort(self._words.T))

    def holds(self, codes: Array) -> bool:
        if len(codes) < _MIN_TWINS:
            return False
        codes = np.ascontiguousarray(codes)
        return any(_alike(self._pictures[n], codes) for n in self._candidates(codes.view("<u4")))

    def _candidates(self, words: Array) -> Array:
        """Return the pictures with the most codes that are near one of these."""
        twins = []
        for keys, order, wanted in zip(self._keys, self._orders, words.T, strict=True):
            rows = order.take(keys.searchsorted(wanted) - [[0], [1]], mode="clip")
            twins.append(rows[np.bitwise_count(self._words[rows] ^ words).sum(2) <= _NEAR_BITS])
        owners, votes = np.unique_counts(self._owner[np.unique(np.concatenate(twins))])
        return owners[np.argsort(-votes, kind="stable")[:_CANDIDATES]]


def _alike(known: Array, codes: Array) -> bool:
    """Tell whether enough of the `known` codes have one clear twin each among a picture's."""
    distance, nearest = cv2.batchDistance(known, codes, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2)
    clear = (distance[:, 0] <= _NEAR_BITS) & (distance[:, 0] < 0.7 * distance[:, 1])
    needed = max(_MIN_TWINS_OF_FEW, _MIN_TWINS * min(1, len(known) / len(codes)))
    return bool(len(np.unique(nearest[clear, 0])) >= needed)
