"""Splits by a hash, so that a scene keeps its split as a dataset grows."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from ..core.errors import UnglassError
from ..core.files import digest
from ..core.scenes import Groups
from ..core.words import SplitBy
from .sample import Sample

SPLITS = ("train", "validation", "test")
DEFAULT_SHARES = {"train": 80, "validation": 10, "test": 10}


def split_named(word: str) -> str | None:
    """Return the split that people mean by `Train`, `val` or `testing`."""
    match = re.fullmatch(
        r"(train|val|test)(ing|id|idation)?[ _-]?(set|data|\d+k?)?", word.strip().lower()
    )
    return next(split for split in SPLITS if split.startswith(match[1])) if match else None


def split_in(folders: Sequence[str]) -> str | None:
    """Return the split that the innermost such folder names, as `train` and `val_100` do."""
    for folder in reversed(folders):
        named = {split_named(word) for word in re.findall("[a-z]+", folder.lower())} - {None}
        if len(named) == 1:
            return named.pop()
    return None


def parse_shares(text: str) -> dict[str, int]:
    """Read `80/10/10`, or the name of the one split that takes everything."""
    if text in SPLITS:
        return {text: 100}
    match = re.fullmatch(r"(\d{1,3})/(\d{1,3})/(\d{1,3})", text.replace(" ", ""))
    shares = [int(share) for share in match.groups()] if match else []
    if sum(shares) != 100:
        raise UnglassError(
            f"Cannot split by {text!r}. Give percentages for train, validation and test that add "
            "up to 100, as in 80/10/10, or one split's name."
        )
    return {split: share for split, share in zip(SPLITS, shares, strict=True) if share}


def split_of(key: str, shares: dict[str, int]) -> str:
    place = int(digest(key.encode()), 16) % sum(shares.values())
    return list(shares)[bisect(list(accumulate(shares.values())), place)]


def assign_splits(
    samples: Sequence[Sample], shares: dict[str, int] | None = None, by: SplitBy = SplitBy.SCENE
) -> list[Sample]:
    """Give each sample a split. Locations that share a scene go together, so that none leaks.

    Without `shares`, only captures are dealt out; other samples keep their split, or are `test`.
    """
    if by == SplitBy.LOCATION and not any(sample.metadata.location for sample in samples):
        raise UnglassError("No sample has a location to split by. Leave out --split-by.")
    groups = Groups()
    for sample in samples if by == SplitBy.LOCATION else ():
        if location := sample.metadata.location:
            groups.join(f"scene {sample.scene}", f"location {location.casefold()}")

    def split(sample: Sample) -> str:
        if shares or sample.captured:
            return split_of(groups.leader(f"scene {sample.scene}"), shares or DEFAULT_SHARES)
        return sample.split or "test"

    return [s if s.split == (name := split(s)) else replace(s, split=name) for s in samples]
