"""DATA: whatever a user names as a dataset, turned into samples."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.errors import UnglassError
from .built import read_built
from .captures import read_captures
from .card import Card, choose
from .hub.ids import HubId
from .ids import source_name
from .loose import UnrecognisedError, read_loose
from .manifest import read_manifest
from .published import ARCHIVES
from .roles import Roles, parse_roles
from .sample import LeftOut, Sample
from .splits import split_named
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
    configs: list[str] = field(default_factory=list)  # of a built dataset
    repo: str | None = None  # where on the Hub it is published
    revision: str | None = None  # the commit, if it was read from there

    @property
    def name(self) -> str:
        return f"{self.repo}@{self.revision[:7]}" if self.revision else str(self.path)

    @property
    def public_name(self) -> str:
        """A name for tables and cards, which tells nothing of the folders above."""
        if self.repo and self.revision:
            return self.repo
        path = Path(os.path.abspath(self.path))  # noqa: PTH100 (a link keeps its own name)
        name = source_name(path)
        return f"{source_name(path.parent)}/{name}" if split_named(name) else name


def resolve(
    data: Data,
    *,
    workspace: Workspace | None = None,
    config: str = "default",
    split: str | None = None,
    roles: str | None = None,
    keep_flagged: bool = False,
    workers: int | None = None,
) -> Source:
    """Open a dataset by its name, folder or Hub id, a capture store, a layout or a manifest.

    Pictures are not read yet. A sample has a split only if its source gave it one. `roles`, as in
    `blended=input,transmission=gt`, names another maker's columns or folders.
    """
    place, named = locate(data, workspace or Workspace()), parse_roles(roles) if roles else None
    if config == "all":
        raise UnglassError("Only `dataset pull` takes all configs. Choose one, such as default.")
    if isinstance(place, HubId):
        source = _from_hub(place, config, split, named)
    elif Card.marks(place):
        source = _built(place, Card.read(place), config, split, place)
    elif stores := [p for p in (place, place / "captures") if any(p.glob(f"*/*/{RECORD}"))]:
        choose("config", config, ["default", "full"], place)
        if split not in (None, "all"):
            raise UnglassError(f"{place} has no splits until `dataset build` gives it some.")
        return Source(
            stores[0], "captures", *read_captures(Store(stores[0]), keep_flagged, workers)
        )
    else:
        choose("config", config, ["default"], place)
        source = _from_files(place, named)
    if not source.samples:
        raise UnglassError(f"{source.name} lists no samples.")
    return replace(source, samples=in_split(source, split))


def in_split(source: Source, split: str | None) -> list[Sample]:
    """Return the samples of a split, a subset, or all. A source without splits is all `test`."""
    parts = [(sample.split or "test", sample.metadata.subset) for sample in source.samples]
    known = dict.fromkeys(name for names in zip(*parts, strict=True) for name in names if name)
    wanted = set(choose("split", split, list(known), source.name))
    return [s for s, part in zip(source.samples, parts, strict=True) if wanted & set(part)]


def locate(data: Data, workspace: Workspace) -> Path | HubId:
    word, path = os.fspath(data), Path(data).expanduser()
    named, id = workspace.datasets / word, HubId.match(data) if isinstance(data, str) else None
    if id and (id.is_explicit or not (path.exists() or _is_mistyped(path))):
        return id
    if id and path.exists() and id.cache.exists():  # To ask the Hub would tell it of local paths.
        raise UnglassError(
            f"{word} is both a dataset on the Hub and a path here. "
            f"Write ./{word} for the path, or hf://{word} for the dataset."
        )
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
            + (f" For a dataset on the Hub, write hf://{word}." if id else "")
        )
    return path


def _is_mistyped(path: Path) -> bool:
    return path.parent.is_dir() or path.suffix.lower() in (".zip", ".csv")


def _from_hub(id: HubId, config: str, split: str | None, roles: Roles | None) -> Source:
    from .hub.snapshot import Snapshot

    hub = Snapshot(id, or_last=True)
    if hub.card.summary:
        hub.fetch(_part(hub.card, config, split, id.repo).summed_up(sheet=None).files)
        source = _built(hub.folder, hub.card, config, split, id.repo)
    else:
        samples, left_out = read_loose(Path(id.repo), hub.tree(config, split), roles, id.repo)
        source = Source(hub.folder, "published", samples, left_out)
    return replace(source, repo=id.repo, revision=hub.commit)


def _built(folder: Path, card: Card, config: str, split: str | None, origin: object) -> Source:
    samples = read_built(folder, _part(card, config, split, origin))
    repo = card.summary.repo if card.summary else None
    return Source(folder, "built", samples, configs=list(card.shards), repo=repo)


def _part(card: Card, config: str, split: str | None, origin: object) -> Card:
    """A subset may be in any shard."""
    subsets = card.summary.counts.get("subsets", ()) if card.summary else ()
    return card.only(config, None if split in subsets else split, origin)


def _from_files(path: Path, roles: Roles | None) -> Source:
    if path.is_file() and path.suffix.lower() not in (".zip", ".tar"):
        if path.suffix.lower() in ARCHIVES:
            raise UnglassError(f"{path} cannot be read in place. Unpack it and pass the folder.")
        return Source(path, "manifest", read_manifest(path))
    try:
        return Source(path, "published", *read_loose(path, read_tree(path), roles))
    except UnrecognisedError:
        if not (path / "manifest.csv").is_file():
            raise
    return Source(path, "manifest", read_manifest(path / "manifest.csv"))
