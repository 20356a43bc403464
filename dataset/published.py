"""Samples from a folder or zip in a published layout."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ..core.image import PHOTO_SUFFIXES
from ..core.report import Code, Finding, Report
from ..core.words import Role
from .ids import source_name, unique_ids
from .layouts import LAYOUTS, Key, Layout
from .sample import LeftOut, Metadata, Picture, Sample
from .splits import split_in, split_named
from .tree import Tree

ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2", ".xz")
_SIR2_SERIES = ("focus", "thick")  # Each holds one scene at several apertures or thicknesses.


@dataclass(frozen=True)
class _File:
    layout: str
    rules: Layout
    key: Key
    role: Role
    picture: Picture


def read_published(
    root: Path, tree: Tree, layouts: Mapping[str, Layout] = LAYOUTS
) -> tuple[list[Sample], list[LeftOut]]:
    """Return the samples, and every picture or archive that belongs to none."""
    files, left_out = [], []
    for path, picture in tree.items():
        if path.suffix.lower() in ARCHIVES:
            left_out.append(LeftOut(picture.name, "packed"))
        elif path.suffix.lower() in PHOTO_SUFFIXES:
            if file := _recognise(path, picture, layouts):
                files.append(file)
            else:
                left_out.append(LeftOut(picture.name, "unpaired"))
    # A stray `r.jpg` is not a whole layout.
    in_use = {file.layout for file in files if file.role is Role.BLENDED}
    left_out += [
        LeftOut(file.picture.name, "unpaired") for file in files if file.layout not in in_use
    ]
    groups = list(_group([file for file in files if file.layout in in_use]))
    leads = [group[0] for group in groups]
    keys = _keys(root, leads) if leads else []
    return _noting_gaps(list(map(_sample, unique_ids(keys), keys, groups)), leads), left_out


def _recognise(
    path: PurePosixPath, picture: Picture, layouts: Mapping[str, Layout]
) -> _File | None:
    for name, layout in layouts.items():
        if found := layout.read(path):
            return _File(name, layout, *found, picture)
    return None


# Ever stricter ways to tell samples apart. SIR2's names are irregular, but its folders are not.
_KEYS: tuple[Callable[[_File], object], ...] = (
    lambda file: (
        file.layout,
        "/".join(file.key[: -1 if file.layout == "sir2" else None]).casefold(),
    ),
    lambda file: file.key[-1].casefold(),
    lambda file: file.key,
    lambda file: PurePosixPath(file.picture.name).suffix.lower(),
    lambda file: file.picture.name,
)


def _group(files: list[_File], strictness: int = 0) -> Iterator[list[_File]]:
    """Gather each sample's files, by the loosest key under which no role is taken twice."""
    groups = defaultdict(list)
    for file in files:
        groups[_KEYS[strictness](file)].append(file)
    for group in groups.values():
        if len({file.role for file in group}) == len(group):
            yield sorted(group, key=lambda file: list(Role).index(file.role))
        else:
            yield from _group(group, strictness + 1)


def _keys(root: Path, leads: list[_File]) -> list[Key]:
    """Return each sample's path: the source's name, the folders below that, and its own name."""
    root = Path(os.path.abspath(root))  # noqa: PTH100 (a link keeps the name that the user gave it)
    name = source_name(root)
    above = (source_name(root.parent), name) if split_named(name) else (name,)
    in_folder = Counter(lead.key[:-1] for lead in leads)
    keys = [
        above + lead.key[: -1 if lead.layout == "sir2" and in_folder[lead.key[:-1]] == 1 else None]
        for lead in leads
    ]
    # A folder that wraps everything, and means nothing to the layout, names the source instead.
    while all(len(key) > 2 and key[1] == keys[0][1] for key in keys):
        if split_in(keys[0][1:2]) or keys[0][1].isdigit() or keys[0][1].lower() in _SIR2_SERIES:
            break
        keys = [key[1:] for key in keys]
    return keys


def _sample(id: str, key: Key, group: list[_File]) -> Sample:
    layout, folders = group[0].layout, key[1:-1]
    pictures = {file.role: file.picture for file in group}
    scene, subset = id, "/".join(name for name in folders if not split_named(name))
    if layout == "sir2":
        subset = "".join(re.findall("object|postcard|wild", "/".join(key[:-1]).lower())[-1:])
        if any(name.lower() in _SIR2_SERIES for name in folders):
            [scene] = unique_ids([tuple(n for n in key[:-1] if n.lower() not in _SIR2_SERIES)])
    kind = group[0].rules.reflection_kind if Role.REFLECTION in pictures else None
    metadata = Metadata(reflection_kind=kind, scene=scene, source=key[0], subset=subset or None)
    return Sample(id, pictures, metadata, split=split_in(key[:-1]))


def _noting_gaps(samples: list[Sample], leads: list[_File]) -> list[Sample]:
    """A file is missing if the layout needs it, or if half of the samples beside it have theirs."""
    parts = [
        (lead.layout, s.split, s.metadata.subset) for s, lead in zip(samples, leads, strict=True)
    ]
    sizes = Counter(parts)
    held = Counter(
        (part, role) for part, s in zip(parts, samples, strict=True) for role in s.pictures
    )
    noted = []
    for part, sample, lead in zip(parts, samples, leads, strict=True):
        needed = (Role.BLENDED, Role.TRANSMISSION) if lead.rules.has_truth else (Role.BLENDED,)
        gaps = tuple(
            Finding(
                Code.MISSING_FILE,
                "error",
                f"{lead.picture.name} has no {role} to go with it.",
                role,
            )
            for role in Role
            if role not in sample.pictures
            and (role in needed or 2 * held[part, role] >= sizes[part])
        )
        noted.append(replace(sample, report=Report(gaps)))
    return noted
