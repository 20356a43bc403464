"""A model's README.md: a part that is made from the run, within whatever its owner wrote."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jinja2
import yaml

from ...core.files import digest
from ...dataset.card import END, Card, parts_of
from ...dataset.description import as_text
from ..checkpoint import Config
from ..scoring.formats import to_markdown
from ..scoring.protocols import METRICS
from ..scoring.results import Result

INDEX = "model-index"
_BEGIN = "<!-- Each push rewrites this part. Write above or below it. -->"
_TRAINING = "## Training\n"
_DEFAULTS = {
    "library_name": "unglass",
    "pipeline_tag": "image-to-image",
    "tags": ["reflection-removal", "unglass"],
}


@dataclass(frozen=True)
class Made:
    """The part of a card that a push writes."""

    text: str = ""
    index: object = None  # the header's `model-index`

    @classmethod
    def of(cls, config: Config, repo: str, results: Sequence[Result]) -> Self:
        environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
        environment.filters |= {"text": as_text, "number": "{:,}".format}
        template = Path(__file__).with_name("card.md.jinja").read_text("utf-8")
        tables, ancestors = to_markdown(results).strip(), list(_lineage(config))[1:]
        text = environment.from_string(template).render(
            config=config, repo=repo, tables=tables, ancestors=ancestors
        )
        # A leaderboard has no footnote in which to say that the model has seen the scenes.
        entries = [_entry(result) for result in results if not result.seen]
        index = [{"name": repo.partition("/")[2], "results": entries}] if entries else None
        return cls(text.strip(), index)

    @property
    def seal(self) -> str:
        content = self.text + yaml.safe_dump(self.index)
        return digest("".join(content.split()).encode())[:8]

    @property
    def scores(self) -> str:
        """The section with the tables, if there is one."""
        return "".join(re.findall(f"^## Scores\n.*?(?=^{_TRAINING})", self.text, re.S | re.M)[:1])

    def scored_as(self, other: "Made") -> "Made":
        """Take the scores of another card, which is of the same weights."""
        return Made(self.text.replace(_TRAINING, other.scores + _TRAINING, 1), other.index)


class ModelCard:
    """The card that the Hub has, if any."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._above, text, seal, self._below = parts_of(card.above, _BEGIN)
        self.made = Made(text.strip(), card.header.get(INDEX))
        self.is_edited = self.made != Made() and self.made.seal != seal  # where a push writes
        self.license = card.header.get("license")

    def encode(self, name: str, made: Made, config: Config, license: str | None) -> bytes:
        """Return it with `made` in the place of the old part."""
        old = self._card.header
        theirs = old.get("datasets") or []
        datasets = [*theirs] if isinstance(theirs, list) else [theirs]
        datasets += [repo for repo in dict.fromkeys(_datasets(config)) if repo not in datasets]
        ours = {"license": license or self.license, "datasets": datasets or None, INDEX: made.index}
        header = {key: v for key, v in (_DEFAULTS | old | ours).items() if v is not None}
        front = "".join(self._card.spelt({key: value}) for key, value in header.items())
        above, end = self._above.strip() or f"# {as_text(name)}", END.format(made.seal)
        parts = [f"---\n{front}---", above, _BEGIN, made.text, end, self._below.strip()]
        return "\n\n".join(filter(None, parts)).encode() + b"\n"


def _lineage(config: Config | None) -> Iterator[Config]:
    while config:
        yield config
        config = config.started_from


def _datasets(config: Config) -> Iterator[str]:
    """Yield the Hub's datasets that it was trained on."""
    for each in _lineage(config):
        yield from (share.name for share in each.data.stored if share.revision)


def _entry(result: Result) -> dict[str, Any]:
    setting, summary = result.setting, result.summary()
    on_hub = not setting.revision.startswith("content-")
    kind = setting.data if on_hub else re.sub(r"[^\w.-]+", "-", setting.data, flags=re.ASCII)
    dataset = {"type": kind, "name": setting.data, "config": setting.config, "split": setting.split}
    return {
        "task": {"type": "image-to-image", "name": "Reflection removal"},
        "dataset": dataset | {"revision": setting.revision},
        "metrics": [
            {"type": m, "name": f"{METRICS[m].label} ({setting.protocol})", "value": round(v, 4)}
            for m, v in (summary.mean.items() if summary else ())
        ],
    }
