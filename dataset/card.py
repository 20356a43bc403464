"""A dataset's README.md: a list of its files, a description of its data, and its owner's words."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import msgspec
import yaml

from ..core.errors import UnglassError, require_format
from ..core.files import digest, write_bytes
from .description import as_text, describe
from .schema import FORMAT_VERSION
from .splits import SPLITS
from .summary import Summary

CARD = "README.md"
MAX_CARD_BYTES = 5_000_000  # It takes 50 to list a shard.
# All that a build writes besides the card. No other path is ever fetched, replaced or deleted.
DATA_FILE = re.compile(r"\w+/\w+-[0-9a-f]{20}\.parquet|sheet-[0-9a-f]{20}\.jpg")
Shards = dict[str, dict[str, list[str]]]  # their paths, by config and split

_BEGIN = "<!-- Each build rewrites this part. Write above or below it. -->"
END = "<!-- End of the rewritten part, {}. -->"
# A top-level key of YAML, under its comments and above its further lines; or comments alone.
_ENTRY = re.compile(r"(?:#.*\n|\n)*[^\s#].*\n(?:\n*[ \t-].*\n)*(?:(?:#.*\n|\n)+\Z)?|(?:#.*\n|\n)+")
_MALFORMED = yaml.YAMLError, ValueError, TypeError, KeyError, RecursionError, OverflowError
_BY_HEADER = re.compile("The licence is |The owner has not chosen a licence|  title +=")
_VALUE_BYTES = 50  # at least, since many short values are slower to read than a few long ones
_DEFAULTS = {"task_categories": ["image-to-image"], "tags": ["reflection-removal", "unglass"]}


class NoSuchSplitError(UnglassError):
    """A dataset lacks the split that was asked for."""


@dataclass(frozen=True)
class Card:
    header: dict[str, Any] = field(default_factory=dict)  # the owner's part of the YAML
    above: str = ""
    below: str = ""
    shards: Shards = field(default_factory=dict)
    summary: Summary | None = None  # None unless unglass built the dataset
    spelling: tuple[str, ...] = field(default=(), compare=False)  # the header's entries, as typed

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Return the card in `folder`, or an empty one."""
        path = folder / CARD
        return cls.parse(read_card(path), path) if path.exists() else cls()

    @classmethod
    def parse(cls, data: bytes, origin: object) -> Self:
        if len(data) > MAX_CARD_BYTES:
            raise UnglassError(f"{origin} is over {MAX_CARD_BYTES // 10**6} MB. Shorten it.")
        try:
            text = re.sub("\r\n?", "\n", data.decode("utf-8-sig"))
            match = re.match(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", text, re.DOTALL)
            front, body = (match[1] or "", text[match.end() :]) if match else ("", text)
            header, spelling = dict(_load_yaml(front) or {}), _entries(front)
            if "unglass" not in header:
                if re.search("^unglass:", body, re.MULTILINE):
                    raise ValueError("Its first line must be the --- that opens the header.")
                return cls(header, body.strip(), spelling=spelling)
            require_format(int(header["unglass"]["format_version"]), FORMAT_VERSION, origin)
            summary = msgspec.convert(header.pop("unglass"), Summary)
            shards = {
                config["config_name"]: {p["split"]: list(p["path"]) for p in config["data_files"]}
                for config in header.pop("configs", ())
                if config["config_name"] in summary.pictures
            }
            card = cls(header, shards=shards, summary=summary, spelling=spelling)._with_body(body)
            # A split's name becomes a folder's in an export.
            strange = [
                split for splits in shards.values() for split in splits if split not in SPLITS
            ]
            if strange := strange + [path for path in card.files if not DATA_FILE.fullmatch(path)]:
                raise ValueError(f"It lists {strange[0]!r}, which no build writes.")
        except _TooLargeError:
            raise UnglassError(
                f"{origin} has a YAML header of over {MAX_CARD_BYTES // 10**6} MB, once its "
                "aliases are written out. Shorten it."
            ) from None
        except _MALFORMED as error:
            raise UnglassError(
                f"{origin} is not UTF-8 text under a dataset's YAML header. Mend it. {error}"
            ) from None
        return card

    @staticmethod
    def marks(folder: Path) -> bool:
        """Tell whether `folder` is a dataset that unglass built."""
        path = folder / CARD
        data = read_card(path) if path.is_file() else b""
        may_follow = len(data) > MAX_CARD_BYTES and data.startswith(b"---")
        return may_follow or bool(re.search(rb"^unglass:", data, re.MULTILINE))

    @property
    def files(self) -> list[str]:
        """The paths of the shards and the contact sheet."""
        shards = [p for splits in self.shards.values() for paths in splits.values() for p in paths]
        return [*shards, self.summary.sheet] if self.summary and self.summary.sheet else shards

    def only(self, config: str, split: str | None, origin: object) -> Self:
        """Return the card of one config, or `all`, and of one split, or None for all."""
        shards = {
            name: {part: splits[part] for part in choose("split", split, list(splits), origin)}
            for name in choose("config", config, list(self.shards), origin)
            for splits in [self.shards[name]]
        }
        return replace(self, shards=shards)

    def summed_up(self, **fields: Any) -> Self:
        return replace(self, summary=msgspec.structs.replace(self.summary or Summary(), **fields))

    def encode(self, name: str) -> bytes:
        """Return the card of the dataset `name`."""
        configs = [
            {"config_name": c, "data_files": [{"split": s, "path": p} for s, p in splits.items()]}
            for c, splits in self.shards.items()
        ]
        header = {"pretty_name": name, **_DEFAULTS, **self.header}
        ours = {"configs": configs, "unglass": msgspec.to_builtins(self.summary)}
        front = "".join(self.spelt({key: header[key]}) for key in header if key not in ours)
        front += _dump_yaml(ours)
        made = self._describe(str(header["pretty_name"]))
        parts = [self.above or _title(name), _BEGIN, made, END.format(_seal(made)), self.below]
        return "\n\n".join([f"---\n{front}---", *filter(None, parts)]).encode() + b"\n"

    def write(self, folder: Path) -> None:
        write_bytes(folder / CARD, self.encode(folder.name))

    def merged(self, base: "Card", theirs: "Card", name: str) -> Self | None:
        """Add the changes that another made to the owner's part of `base`. None if they clash."""
        old, mine, other = (card._owned(name) for card in (base, self, theirs))
        for key in old | other:
            if other.get(key) != old.get(key):
                if mine.get(key) not in (old.get(key), other.get(key)):
                    return None
                mine[key] = other.get(key)
        above, below = mine.pop(("above",)), mine.pop(("below",))
        header = {key: value for key, value in mine.items() if value is not None}
        return replace(
            self, header=header, above=above, below=below, spelling=self.spelling + theirs.spelling
        )

    def spelt(self, entry: dict[str, Any]) -> str:
        """Return a header's entry as its owner typed it. Written anew, 1.10 would become 1.1."""
        typed = (
            text for key in entry for value, text in self._typed.get(key, ()) if value == entry
        )
        return next(typed, None) or _dump_yaml(entry)

    @cached_property
    def _typed(self) -> dict[Any, list[tuple[Any, str]]]:
        entries = defaultdict(list)
        for text in self.spelling:
            with suppress(yaml.YAMLError, TypeError):
                for key in (value := yaml.safe_load(text)):
                    entries[key].append((value, text))
        return entries

    def _owned(self, name: str) -> dict[Any, Any]:
        text = {("above",): self.above or _title(name), ("below",): self.below}
        return {"pretty_name": name, **_DEFAULTS, **self.header} | text

    def _with_body(self, body: str) -> Self:
        """Take the owner's words from `body`. Those within the rewritten part move below it."""
        above, made, seal, below = parts_of(body, _BEGIN)
        if _seal(made) != seal:
            ours = set(self._describe(str(self.header.get("pretty_name"))).splitlines())
            lines = (line.rstrip() for line in made.splitlines() if not _BY_HEADER.match(line))
            added = (line for line in lines if not line or line not in ours)
            below = re.sub("\n{3,}", "\n\n", "\n".join(added).strip() + "\n\n") + below.strip()
        return replace(self, above=above.strip(), below=below.strip())

    def _describe(self, title: str) -> str:
        return describe(self.summary or Summary(), title, self.header.get("license"), self.shards)


def read_card(path: Path) -> bytes:
    """Return no more of a card than `Card.parse` needs, be it to refuse it."""
    with path.open("rb") as file:
        return file.read(MAX_CARD_BYTES + 1)


def choose(kind: str, wanted: str | None, known: Sequence[str], origin: object) -> Sequence[str]:
    """Return the config or split that is `wanted`, or all for None or `all`."""
    if wanted not in (None, "all", *known) or not known:
        raise (NoSuchSplitError if kind == "split" else UnglassError)(
            f"{origin} has no {kind} {wanted!r}. It has: {', '.join(known) or 'none'}."
        )
    return [name for name in known if name == wanted] or known


def _entries(front: str) -> tuple[str, ...]:
    """Cut a header into its top-level entries, each under its comments, and leave ours out."""
    entries = _ENTRY.findall(front)
    return tuple(text for text in entries if not re.search("^(configs|unglass):", text, re.M))


class _TooLargeError(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """It weighs each value, and an alias as all that it stands for."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._weight, self._weights = 0.0, dict[object, float]()

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._weight  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            self._weight += self._weights.get(event.anchor, math.inf)  # It may lie within itself.
        else:
            self._weight += max(_VALUE_BYTES, len(getattr(event, "value", "")))
            self._weights[event.anchor] = self._weight - before
        if self._weight > MAX_CARD_BYTES:
            raise _TooLargeError
        return node


@lru_cache(4)  # A push looks at the same few cards again and again.
def _load_yaml(text: str) -> Any:
    return yaml.load(text, _Loader)


def _dump_yaml(header: dict[str, Any]) -> str:
    return yaml.safe_dump(header, sort_keys=False, allow_unicode=True)


def _title(name: str) -> str:
    return f"# {as_text(name)}"


def parts_of(body: str, begin: str) -> tuple[str, ...]:
    """Return what is above a card's rewritten part, that part, its seal, and what is below."""
    match = re.fullmatch(f"(.*?){begin}(.*?)(?:{END.format('([0-9a-f]*)')}(.*))?", body, re.DOTALL)
    return match.groups("") if match else (body, "", "", "")


def _seal(text: str) -> str:
    return digest("".join(text.split()).encode())[:8]
