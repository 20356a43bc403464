"""A repository on the Hub, as its owner reads and changes it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    constants,
    get_session,
    get_token,
    hf_raise_for_status,
)
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.hf_api import LFSFileInfo

from ...core.errors import UnglassError
from ..card import CARD, Card
from .client import LOG_IN, ask, transfer
from .ids import HubId, Kind
from .snapshot import Snapshot
from .xet import bounded_memory

_BATCH_BYTES = 30_000_000  # Small shards go together, since the Hub counts requests.


@dataclass(frozen=True)
class Head:
    """The newest commit. There is none before the repository is made."""

    commit: str | None = None
    is_public: bool = False
    paths: dict[str, str | None] = field(default_factory=dict)  # as `Snapshot` has them
    text: bytes = b""
    card: Card = field(default_factory=Card)

    def is_named(self, commit: str | None) -> bool:
        return bool(commit and len(commit) > 6 and str(self.commit).startswith(commit))


def licence_id(typed: str | None) -> str | None:
    return typed and "-".join(typed.lower().split())


def no_licence(kind: Kind) -> UnglassError:
    return UnglassError(
        f"A public {kind} needs a licence. Choose one from hf.co/docs/hub/"
        "repositories-licenses, and pass it as in --license cc-by-4.0."
    )


def user_name() -> str:
    """Return whose token this machine has, if it may write."""
    if not get_token():
        raise UnglassError(f"You are not logged in to the Hugging Face Hub. {LOG_IN}")
    account = ask(HfApi().whoami, "your account")
    if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise UnglassError(f"The token of {account['name']} may only read. {LOG_IN}")
    return str(account["name"])


class Remote:
    def __init__(self, repo: str, kind: Kind = "dataset") -> None:
        self.repo, self.kind, self._api = repo, kind, HfApi()
        self.url = f"{constants.ENDPOINT}/{constants.REPO_TYPES_URL_PREFIXES.get(kind, '')}{repo}"
        self._ask = partial(ask, repo=repo, kind=kind)
        self._type: dict[str, Any] = {"repo_type": kind}
        self._uploads: dict[str, CommitOperationAdd] = {}

    @classmethod
    def named(cls, word: str, kind: Kind = "dataset") -> Self:
        """Return the repository `user/name`, or the user's own `name`, to push to."""
        user = user_name()
        id = HubId.parse(word if "/" in word else f"{user}/{word}", kind)
        if id.revision:
            raise UnglassError(f"A push goes to the main branch. Leave out @{id.revision}.")
        return cls(id.repo, kind)

    def head(self) -> Head:
        def info() -> Any:
            options = {"expand": ["sha", "private"], **self._type}
            try:
                return self._api.repo_info(self.repo, **options)
            except RepositoryNotFoundError:
                return None

        if not (found := self._ask(info)):
            return Head()
        now = Snapshot(HubId(self.repo, found.sha, kind=self.kind))
        return Head(found.sha, not found.private, now.paths, now.text, now.card)

    def head_for(self, public: bool) -> Head:
        """Return the head that a push would follow. A private push never goes to the public."""
        if (head := self.head()).is_public and not public:
            raise UnglassError(
                f"{self.repo} is public. Pass --public to push to it, or another --repo."
            )
        return head

    def read(self, head: Head, path: str) -> bytes | None:
        if path not in head.paths:
            return None
        return Snapshot(HubId(self.repo, head.commit, kind=self.kind)).fetch([path])[0].read_bytes()

    def tags(self) -> dict[str, str]:
        refs = self._ask(lambda: self._api.list_repo_refs(self.repo, **self._type))
        return {tag.name: tag.target_commit for tag in refs.tags}

    def stored(self) -> list[LFSFileInfo]:
        """Return every large file of the history. One that had several names has any of them."""
        return self._ask(lambda: list(self._api.list_lfs_files(self.repo, **self._type)))

    def validate(self, card: bytes) -> None:
        """Have the Hub judge the card, and so the licence, before anything large is sent."""
        body = {"content": card.decode(), "repoType": self.kind}
        address = f"{constants.ENDPOINT}/api/validate-yaml"
        self._ask(lambda: hf_raise_for_status(get_session().post(address, json=body)))

    def create(self, public: bool) -> None:
        options = {"private": not public, "exist_ok": True, **self._type}
        self._ask(lambda: self._api.create_repo(self.repo, **options))

    def upload(self, folder: Path, paths: Sequence[str]) -> None:
        """Send files that no reader sees until `commit`. The Hub keeps each one that arrives."""

        def send(batch: list[str]) -> None:
            additions = {path: CommitOperationAdd(path, folder / path) for path in batch}
            # With the repository's own .gitignore, a shard could be left out without a word.
            options = {"gitignore_content": "", "free_memory": False, **self._type}
            request = partial(
                self._api.preupload_lfs_files, self.repo, additions.values(), **options
            )
            self._ask(request)
            self._uploads |= additions

        batches, total_bytes = defaultdict(list), 0
        for path in (path for path in paths if path not in self._uploads):
            total_bytes += (folder / path).stat().st_size
            batches[total_bytes // _BATCH_BYTES].append(path)
        with bounded_memory():
            transfer(send, list(batches.values()), 1, "Uploading")

    def commit(
        self, parent: Head, card: bytes, add: Iterable[str], delete: Iterable[str], message: str
    ) -> str:
        """Commit once, unless another commit has followed `parent`. It is not tried again."""
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            CommitOperationAdd(CARD, card),
            *(self._uploads[path] for path in add),
            *(CommitOperationDelete(path, is_folder=False) for path in delete),
        ]
        options = {"commit_message": message, "parent_commit": parent.commit, **self._type}
        return str(self._api.create_commit(self.repo, operations, **options).oid)

    def erase(self, files: Sequence[LFSFileInfo]) -> None:
        self._ask(lambda: self._api.permanently_delete_lfs_files(self.repo, files, **self._type))

    def publish(self) -> None:
        self._ask(lambda: self._api.update_repo_settings(self.repo, private=False, **self._type))

    def tag(self, name: str, commit: str) -> None:
        options = {"tag": name, "revision": commit, "exist_ok": True, **self._type}
        self._ask(lambda: self._api.create_tag(self.repo, **options))
