"""Samples from a tree of files that someone else arranged."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..core.errors import UnglassError
from ..core.image import PHOTO_SUFFIXES
from ..core.report import Report
from ..core.words import Role
from .glass import with_glass, without_masks
from .ids import source_name
from .layouts import tell_layout
from .manifest import EXPORT_MANIFEST, parse_manifest
from .published import read_published
from .roles import EXAMPLE, Roles
from .sample import LeftOut, Sample
from .tables import read_tables
from .tree import Tree


class UnrecognisedError(UnglassError):
    """The files are in no arrangement that tells their roles."""


def read_loose(
    root: Path, tree: Tree, roles: Roles | None, source: str | None = None
) -> tuple[list[Sample], list[LeftOut]]:
    """Go by a published layout, or else by tables, or else by the names of folders or files."""
    whole, tree = tree, without_masks(tree)
    samples, left_out = ([], []) if roles else read_published(root, tree)
    if not any(Role.TRANSMISSION in sample.pictures for sample in samples):
        photos = [path for path in tree if path.suffix.lower() in PHOTO_SUFFIXES]
        if rows := read_tables(source or source_name(root.absolute()), tree, roles):
            return rows, []
        if (roles or PurePosixPath("manifest.csv") not in tree) and (
            layout := tell_layout(photos, roles)
        ):
            samples, left_out = read_published(root, tree, {"told": layout})
    if not samples:
        packed = [item.id for item in left_out if item.reason == "packed"]
        folders = list(dict.fromkeys(name for path in photos for name in path.parent.parts))
        raise UnrecognisedError(
            f"{source or root} holds no samples that unglass recognises. "
            + (f"Unpack {packed[0]} first, if they are in it. " if packed else "")
            + (f"Its pictures are in {', '.join(folders[:8])}. " if folders else "")
            + f"Name its folders, or a word of its files' names, with {EXAMPLE}; or list the "
            "files in a CSV with the columns blended and transmission."
        )
    if source:
        samples = [sample.with_metadata(source=source) for sample in samples]
    return _as_exported(with_glass(samples, whole), tree), left_out


def _as_exported(samples: list[Sample], tree: Tree) -> list[Sample]:
    """An export's manifest knows what its layout cannot say."""
    listed = {
        Path(sample.pictures[Role.BLENDED].origin): sample
        for name in tree
        if name.name == EXPORT_MANIFEST
        for sample in parse_manifest(tree[name], Path(name))
    }
    for index, sample in enumerate(samples):
        blended = sample.pictures.get(Role.BLENDED)
        if blended and (known := listed.get(Path(blended.name))):
            gaps = Report(tuple(f for f in sample.report.findings if f.role in known.pictures))
            samples[index] = replace(sample, id=known.id, metadata=known.metadata, report=gaps)
    return samples
