"""DATA: whatever a user names as a dataset, turned into samples."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from ..core.errors import UnglassError
from ..core.report import Report
from ..core.words import Role
from .built import read_built
from .captures import read_captures
from .card import Card
from .manifest import EXPORT_MANIFEST, parse_manifest, read_manifest
from .published import read_published
from .sample import LeftOut, Sample
from .store import RECORD, Store
from .tree import read_tree
from .workspace import Workspace

Data = str | os.PathLike[str]


@dataclass(frozen=True)
class Source:
    path: Path
    kind: str  # built, captures, published or manifest
    samples: list[Sample]
    left_out: list[LeftOut] = field(default_factory=list)


def resolve(
    data: Data,
    *,
    workspace: Workspace | None = None,
    config: str = "default",
    keep_flagged: bool = False,
    workers: int | None = None,
) -> Source:
    """Open a dataset by its name or folder, a capture store, a published layout or a manifest.

    Pictures are not read yet. A sample has a split only if its source gave it one.
    """
    path = _locate(data, workspace or Workspace())
    if path.is_file() and path.suffix.lower() != ".zip":
        source = Source(path, "manifest", read_manifest(path))
    elif Card.marks(path):
        return Source(path, "built", read_built(path, config))
    elif stores := [p for p in (path, path / "captures") if any(p.glob(f"*/*/{RECORD}"))]:
        source = Source(
            stores[0], "captures", *read_captures(Store(stores[0]), keep_flagged, workers)
        )
    else:
        source = _read_files(path)
    configs = ("default", "full") if source.kind == "captures" else ("default",)
    if config not in configs:
        raise UnglassError(f"{path} has no config {config!r}. It has: {', '.join(configs)}.")
    if not source.samples and source.kind != "captures":
        packed = [item.id for item in source.left_out if item.reason == "packed"]
        raise UnglassError(
            f"{path} holds no samples that unglass recognises. "
            + (f"Unpack {packed[0]} first, if they are in it. " if packed else "")
            + "It reads blended/ beside transmission_layer/, NCCU_I/ beside NCCU_T/, SIR2's m and "
            "g files, CEILNet's -input files, and a CSV with the columns blended and transmission."
        )
    return source


def _locate(data: Data, workspace: Workspace) -> Path:
    word, path = os.fspath(data), Path(data).expanduser()
    named = workspace.datasets / word
    if isinstance(data, str) and word == path.name and Card.marks(named):
        if path.exists() and not path.samefile(named):
            raise UnglassError(
                f"{word} is both a dataset in the workspace and a path here. "
                f"Write ./{word} for the path, or {named} for the dataset."
            )
        return named
    if not word or not path.exists():
        names = ", ".join(workspace.dataset_names()) or "none"
        raise UnglassError(
            f"{word!r} is no file or folder, and no dataset in {workspace.root} (it has: {names})."
        )
    return path


def _read_files(path: Path) -> Source:
    tree = read_tree(path)
    samples, left_out = read_published(path, tree)
    if not samples and PurePosixPath("manifest.csv") in tree and path.is_dir():
        return Source(path, "manifest", read_manifest(path / "manifest.csv"))
    # An export's manifest knows what its layout cannot say.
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
    return Source(path, "published", samples, left_out)
