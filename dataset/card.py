"""A dataset's README.md: the list of its shards, and a description made from its samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import jinja2
import yaml

from ..core.errors import UnglassError, require_format
from ..core.files import write_bytes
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

    def write(self, folder: Path, shards: Sequence[Shard]) -> None:
        """Write the card for these shards, keeping what the owner added to it."""
        files: dict[str, dict[str, list[str]]] = {}
        for shard in shards:
            files.setdefault(shard.config, {}).setdefault(shard.split, []).append(shard.path)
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


def _describe(name: str, shards: Sequence[Shard]) -> str:
    samples = [s for shard in shards if shard.config == shards[0].config for s in shard.samples]
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["text"] = _as_text
    template = environment.from_string(Path(__file__).with_name("card.md.jinja").read_text("utf-8"))
    return template.render(
        name=name,
        samples=samples,
        scenes=len({sample.metadata.scene for sample in samples}),
        simulated=any(sample.metadata.simulated for sample in samples),
        configs={shard.config: shard.rendering.describe() for shard in shards},
        tallies={
            "Split": Counter(sample.split for sample in samples),
            "Location": Counter(sample.metadata.location for sample in samples),
            "Camera": Counter(sample.report.camera for sample in samples),
            "Reflection kind": Counter(sample.metadata.reflection_kind for sample in samples),
            "Finding": Counter(c for s in samples for c in {f.code for f in s.report.findings}),
        },
        columns=COLUMNS,
    )


def _as_text(value: object) -> str:
    """Spell out whatever Markdown, HTML or a table would act on."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|&#~$:@]|\b_|_\b", lambda match: f"&#{ord(match[0])};", text)
