"""A repository on the Hub as of one commit, whose files come through the Hub's own cache."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow.parquet as pq
from huggingface_hub import HfApi, HfFileSystem, RepoFile, constants

from ...core.command import say
from ...core.errors import UnglassError
from ...core.files import cached, digest, safe_name, write_bytes
from ...core.image import PHOTO_SUFFIXES
from ..card import CARD, Card, choose, read_card
from ..manifest import EXPORT_MANIFEST
from ..parquet import refuse_overgrown
from ..splits import split_in, split_named
from ..tables import METADATA
from ..tree import Tree, file_picture, read_tree, tidy_path
from .client import UnreachableError, ask, transfer
from .ids import HubId

_CONNECTIONS = 8
_ARCHIVES = (".zip", ".tar")

# It comes twice for each file, and the error that follows says the same.
warnings.filterwarnings("ignore", "Not enough free disk space", module="huggingface_hub")


class Snapshot:
    """With `or_last`, a Hub that cannot be reached gives the commit that was read last."""

    def __init__(self, id: HubId, or_last: bool = False) -> None:
        self.repo, self._api = id.repo, HfApi()
        self._ask = partial(ask, repo=id.repo, kind=id.kind)
        self._type: dict[str, Any] = {"repo_type": id.kind}
        self._notes = Path(constants.HF_ASSETS_CACHE, "unglass", id.kind, *id.repo.split("/"))
        self.commit = self._resolve(id.revision or "main", or_last)
        self.folder = id.cache / "snapshots" / self.commit

    @cached_property
    def paths(self) -> dict[str, str | None]:
        """Each file, and the id of its content if it is a large one."""

        def listing() -> bytes:
            items = self._api.list_repo_tree(
                self.repo, recursive=True, revision=self.commit, **self._type
            )
            files = (item for item in items if isinstance(item, RepoFile))
            return json.dumps(
                {f.path: f.lfs.sha256 if f.lfs else f.xet_hash for f in files}
            ).encode()

        return dict(json.loads(cached(self._notes / self.commit, lambda: self._ask(listing))))

    @cached_property
    def text(self) -> bytes:
        return read_card(self.fetch([CARD])[0]) if CARD in self.paths else b""

    @cached_property
    def card(self) -> Card:
        return Card.parse(self.text, f"The card of {self.repo}")

    def fetch(self, paths: Sequence[str], into: Path | None = None) -> list[Path]:
        """Return where the files are, in the cache or else below `into`."""
        if absent := set(paths) - set(self.paths):
            raise UnglassError(f"{self.repo} lacks {min(absent)}. Ask its owner to push it again.")

        def download(path: str) -> Path:
            options = {"revision": self.commit, "local_dir": into, **self._type}
            return Path(self._ask(lambda: self._api.hf_hub_download(self.repo, path, **options)))

        try:
            return transfer(download, paths, _CONNECTIONS, "Downloading")
        except OSError as error:
            error.filename = error.filename or str(into or self.folder)  # which disk is full
            raise

    def column(self, paths: Sequence[str], name: str) -> list[str]:
        """Return a text column of some Parquet files, and leave their pictures on the Hub."""
        system = HfFileSystem(skip_instance_cache=True)

        def read(path: str) -> bytes:
            address = f"datasets/{self.repo}@{self.commit}/{path}"
            with system.open(address, "rb", cache_type="none") as file:
                shard = pq.ParquetFile(file)
                refuse_overgrown(shard.metadata, file.size, f"{self.repo}/{path}")
                table = shard.read([name], use_threads=False)
            return json.dumps(table[name].to_pylist()).encode()

        def values(path: str) -> Any:
            note = self._notes / "columns" / digest(f"{self.commit}/{path}/{name}".encode())
            return json.loads(cached(note, lambda: self._ask(lambda: read(path))))

        parts = transfer(values, paths, _CONNECTIONS, "Reading")
        return [value for part in parts for value in part]

    def tree(self, config: str, split: str | None) -> Tree:
        """Fetch what may hold samples of another maker's dataset. Archives count as folders."""
        places = {
            path: place
            for path, place in self._placed(config)
            if place.suffix.lower() in (*PHOTO_SUFFIXES, ".parquet", *_ARCHIVES)
            or place.name in (*METADATA, EXPORT_MANIFEST)
        }
        wanted = {path: place for path, place in places.items() if _may_hold(place, split)}
        if places and not wanted:
            names = dict.fromkeys(split_in(p.parts) or p.parts[0] for p in places.values())
            choose("split", split, list(names), self.repo)
        tree: Tree = {}
        for place, file in zip(wanted.values(), self.fetch(list(wanted)), strict=True):
            if place.suffix.lower() in _ARCHIVES:
                tree |= {place.with_suffix("") / p: item for p, item in read_tree(file).items()}
            else:
                tree[place] = file_picture(file)
        for place, picture in tree.items():
            picture.name = str(place)
        return dict(sorted(tree.items()))

    def _resolve(self, revision: str, or_last: bool) -> str:
        if re.fullmatch("[0-9a-f]{40}", revision):
            return revision
        note = self._notes / "refs" / safe_name(revision)
        options = {"revision": revision, "expand": ["sha"], **self._type}
        info = partial(self._api.repo_info, self.repo, **options)
        try:
            write_bytes(note, safe_name(str(self._ask(info).sha)).encode())
        except UnreachableError:
            if not (or_last and note.exists()):
                raise
            say(f"The Hub cannot be reached, so {self.repo} is read as it was last time.")
        return note.read_text("ascii")

    def _placed(self, config: str) -> Iterator[tuple[str, PurePosixPath]]:
        """Yield each file of `config`, with a path that tells the split which the card gives it."""
        try:
            patterns = _patterns(self.card.header, config, self.repo)
        except (TypeError, KeyError, AttributeError):
            raise UnglassError(f"The card of {self.repo} has configs that are not valid.") from None
        for path in self.paths:
            place = tidy_path(path)
            for split, wanted in patterns:
                if fnmatchcase(path, wanted.replace("**/", "*").removeprefix("./")):
                    told = split_named(split) and split_named(split) == split_in(place.parts)
                    yield path, place if told else split / place
                    break


def _may_hold(place: PurePosixPath, split: str | None) -> bool:
    """Tell whether a file may have samples of a split, or of a subset by that name."""
    own = split_in(place.parts) or (split if place.suffix.lower() in _ARCHIVES else "test")
    return split in (None, "all", own, *place.parts)


def _patterns(header: dict[str, Any], config: str, repo: str) -> list[tuple[str, str]]:
    """Return the splits and file patterns of a config, from any of the forms that cards use."""
    configs = {str(item["config_name"]): item for item in header.get("configs") or ()}
    if config == "default" and config not in configs:
        marked = [item for item in configs.values() if item.get("default") or len(configs) == 1]
        if marked or not configs:
            configs[config] = marked[0] if marked else {}
    chosen = configs[choose("config", config, list(configs) or ["default"], repo)[0]]
    folder, files = PurePosixPath(chosen.get("data_dir", "")), chosen.get("data_files", "*")
    parts = [
        part if isinstance(part, dict) else {"split": "", "path": part} for part in _listed(files)
    ]
    return [
        ("validation" if part["split"] == "dev" else str(part["split"]), str(folder / path))
        for part in parts
        for path in _listed(part["path"])
    ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
