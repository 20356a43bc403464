"""Hub ids. This leaves the client unloaded, so that local data does not wait for it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from huggingface_hub import constants

from ...core.errors import UnglassError

Kind = Literal["dataset", "model"]

_NAME = r"\w(?:[\w.-]{0,94}\w)?"
_PREFIXES = {
    "dataset": r"hf://(?:datasets/)?|https://(?:huggingface|hf)\.co/datasets/",
    "model": r"hf://(?:models/)?|https://(?:huggingface|hf)\.co/",
}
_ID = rf"({_NAME}/{_NAME})(?:(?:@|/tree/)(\w[\w./-]*?))?/?"


@dataclass(frozen=True)
class HubId:
    repo: str
    revision: str | None = None
    is_explicit: bool = False  # It cannot be a path.
    kind: Kind = "dataset"

    @classmethod
    def match(cls, word: str, kind: Kind = "dataset") -> Self | None:
        """Read `user/name[@revision]`, alone, after `hf://`, or as the address of its page."""
        match = re.fullmatch(f"({_PREFIXES[kind]})?{_ID}", word.strip(), re.ASCII)
        if not match or re.search(r"--|\.\.|\.git$", word):
            return None
        return cls(match[2], match[3], bool(match[1]), kind)

    @classmethod
    def parse(cls, word: str, kind: Kind = "dataset") -> Self:
        if not (id := cls.match(word, kind)):
            raise UnglassError(
                f"{word!r} is no Hub id. Write USER/NAME in ASCII letters, digits, - _ and ."
            )
        return id

    @property
    def name(self) -> str:
        return self.repo.partition("/")[2]

    @property
    def cache(self) -> Path:
        """Where the Hub's clients keep what they fetch of it."""
        return Path(constants.HF_HUB_CACHE, f"{self.kind}s--{self.repo.replace('/', '--')}")
