"""A sample as a shard's row. Pictures that an earlier build rendered are not rendered again."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from ..core.errors import UnglassError
from ..core.files import digest
from ..core.words import Role
from .built import read_shard
from .render import Config, Scores
from .sample import Sample
from .schema import to_row
from .shards import Entry, Row, read_entries


class Rows:
    """`replaced` are the shards that the new ones take the place of."""

    def __init__(self, replaced: Iterable[Path]) -> None:
        self._earlier = {
            entry.rendering: (path, index, entry.scores)
            for path in replaced
            for index, entry in enumerate(read_entries(path))
        }
        self._shard = lru_cache(4)(read_shard)

    def row(self, sample: Sample, config: Config) -> Row:
        rendering, words = config.key(sample), (sample.metadata.location, sample.metadata.tags)
        images, scores = self._rendered(sample, config, rendering)
        version = digest(msgspec.json.encode([rendering, words]))[:16]
        entry = Entry(sample.id, rendering, version, scores)
        return to_row(sample, images, config.mask(sample)), entry

    def _rendered(
        self, sample: Sample, config: Config, rendering: str
    ) -> tuple[dict[Role, bytes], Scores | None]:
        with suppress(KeyError, UnglassError, OSError):
            path, index, scores = self._earlier[rendering]
            return {role: p.read() for role, p in self._shard(path)[index].pictures.items()}, scores
        images = config.render(sample)
        return images, config.scores(sample, images)
