"""A dataset's README.md: the list of its shards, and a description made from its samples."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import jinja2
import yaml

from ..core.errors import UnglassError, require_format
from ..core.files import write_bytes
from .sample import Sample
from .schema import COLUMNS, FORMAT_VERSION
from .shards import Shard

CARD = "README.md"
_BEGIN = "<!-- Each build rewrites this part. What you write outside it is kept. -->"
_END = "<!-- End of the rewritten part. -->"


@dataclass
class Card:
    header: dict[str, Any] = field(default_factory=dict)  # the YAML that the Hub reads
    body: str = ""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Return the card in `folder`, or an empty one."""
        path = folder / CARD
        if not path.exists():
            return cls()
        try:
            text = path.read_text("utf-8-sig")
            match = re.match(r"\s*---\n(.*?\n)---[ \t]*(?:\n|\Z)", text, re.DOTALL)
            card = (
                cls(dict(yaml.safe_load(match[1])), text[match.end() :]) if match else cls({}, text)
            )
            version = int(card.header.get("unglass", {}).get("format_version", 0))
        except (yaml.YAMLError, ValueError, TypeError, AttributeError) as error:
            raise UnglassError(
                f"{path} is not UTF-8 text under a YAML header. Mend or delete it. {error}"
            ) from None
        require_format(version, FORMAT_VERSION, path)
        return card

    @staticmethod
    def marks(folder: Path) -> bool:
        """Tell whether `folder` is a dataset that unglass built."""
        path = folder / CARD
        return path.is_file() and bool(re.search(rb"^unglass:", path.read_bytes(), re.MULTILINE))

    def shards(self) -> dict[str, dict[str, list[str]]]:
        """Return the paths of the shards, by config and split."""
        try:
            return {
                config["config_name"]: {
                    part["split"]: part["path"] for part in config["data_files"]
                }
                for config in self.header["configs"]
            }
        except (KeyError, TypeError):
            raise UnglassError(f"The dataset's {CARD} lists no shards. Build it again.") from None

    def write(self, folder: Path, shards: Sequence[Shard]) -> None:
        """Write the card for these shards, keeping what the owner added to it."""
        files: dict[str, dict[str, list[str]]] = {}
        for shard in shards:
            files.setdefault(shard.config.name, {}).setdefault(shard.split, []).append(shard.path)
        header = {
            "pretty_name": folder.name,
            "task_categories": ["image-to-image"],
            "tags": ["reflection-removal", "unglass"],
            **self.header,
            "unglass": {"format_version": FORMAT_VERSION},
            "configs": [
                {
                    "config_name": config,
                    "data_files": [
                        {"split": name, "path": paths} for name, paths in splits.items()
                    ],
                }
                for config, splits in files.items()
            ],
        }
        before, _, rest = self.body.partition(_BEGIN)
        after = rest.partition(_END)[2] if _END in rest else rest
        title = before.strip() or f"# {_as_text(folder.name)}"
        parts = [title, _BEGIN, _describe(folder.name, shards), _END, after.strip()]
        front = yaml.safe_dump(header, sort_keys=False, allow_unicode=True)
        body = "\n\n".join(filter(None, parts))
        write_bytes(folder / CARD, f"---\n{front}---\n\n{body}\n".encode())


def tallies(samples: Sequence[Sample]) -> dict[str, dict[str, int]]:
    """Count the samples by each thing that people ask about first, where it is known."""
    columns: dict[str, Iterable[str | None]] = {
        "splits": (sample.split for sample in samples),
        "sources": (sample.metadata.source for sample in samples),
        "subsets": (sample.metadata.subset for sample in samples),
        "locations": (sample.metadata.location for sample in samples),
        "cameras": (sample.report.camera for sample in samples),
        "reflection_kinds": (sample.metadata.reflection_kind for sample in samples),
        "findings": (code for s in samples for code in sorted({f.code for f in s.report.findings})),
    }
    return {
        name: dict(Counter(filter(None, values)).most_common()) for name, values in columns.items()
    }


def _describe(name: str, shards: Sequence[Shard]) -> str:
    samples = [s for shard in shards if shard.config == shards[0].config for s in shard.samples]
    kinds = sorted({sample.captured for sample in samples}, reverse=True)
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["text"] = _as_text
    template = environment.from_string(
        Path(__file__).with_name("templates").joinpath("card.md.jinja").read_text("utf-8")
    )
    return template.render(
        name=name,
        samples=samples,
        scenes=len({sample.metadata.scene for sample in samples}),
        simulated=any(sample.metadata.simulated for sample in samples),
        configs={
            config.name: dict.fromkeys(config.describe(captured) for captured in kinds)
            for config in dict.fromkeys(shard.config for shard in shards)
        },
        tallies=tallies(samples),
        columns=COLUMNS,
    )


def _as_text(value: object) -> str:
    """Spell out whatever Markdown, HTML or a table would act on."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|&#~$:@]|\b_|_\b", lambda match: f"&#{ord(match[0])};", text)
