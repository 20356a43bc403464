"""The slow samples that an unfinished evaluation has scored, from which the next one goes on."""

import shutil
from pathlib import Path

import msgspec

from ...core.files import digest, write_bytes
from ...core.image import Photo
from ...dataset.sample import Sample
from .results import Row
from .scorer import Attempt, Scored, Scorer
from .tally import small_jpeg

SLOW_S = 0.2  # A quicker sample costs less to score again than to note.


class _Page(msgspec.Struct):
    blended: bytes  # The pictures are for the gallery alone.
    truth: bytes
    attempts: list[tuple[bytes, Row, tuple[str, ...]]]
    signature: bytes | None


class Journal:
    """It lasts only until its evaluation ends, so a finished one is never merely replayed."""

    def __init__(self, cache: Path, scorer: Scorer) -> None:
        self._scorer = scorer
        self._folder = scorer.key and cache / "scores" / scorer.key
        self._names = {p.name for p in self._folder.glob("*")} if self._folder else set()

    def has(self, sample: Sample) -> bool:
        return bool(self._names) and self._name(sample) in self._names

    def read(self, sample: Sample) -> Scored:
        assert self._folder
        page = msgspec.msgpack.decode((self._folder / self._name(sample)).read_bytes(), type=_Page)
        blended, truth = (Photo("", data).pixels() for data in (page.blended, page.truth))
        attempts = [
            Attempt(Photo("", data).pixels(), row, notes) for data, row, notes in page.attempts
        ]
        return Scored(blended, truth, attempts, page.signature)

    def write(self, sample: Sample, scored: Scored) -> None:
        if self._folder:
            attempts = [(small_jpeg(a.picture), a.row, a.notes) for a in scored.attempts]
            pictures = small_jpeg(scored.blended), small_jpeg(scored.truth)
            page = _Page(*pictures, attempts, scored.signature)
            write_bytes(self._folder / self._name(sample), msgspec.msgpack.encode(page))

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _name(self, sample: Sample) -> str:
        return digest(msgspec.json.encode(self._scorer.inputs(sample)))
