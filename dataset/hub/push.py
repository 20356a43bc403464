"""`dataset push`: a built dataset to the Hub, in one commit."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from ...core.errors import UnglassError
from ...core.files import sweep_partials
from ...core.words import counted
from ..card import CARD, Card
from ..faces import Faces, screen
from ..shards import read_entries
from ..workspace import Workspace
from ..writer import holding
from .client import ask
from .history import History, read_history, unused
from .ledger import Ledger
from .remote import Remote, licence_id, no_licence

MAX_FILES = 25_000  # The Hub takes no more in one commit.


@dataclass(frozen=True)
class Plan:
    """What a push does. Once it is done, `commit` is set."""

    repo: str
    url: str
    public: bool
    count: int
    added: int  # samples, of which a changed one is both added and removed
    removed: int
    upload: list[str]  # besides the card
    upload_bytes: int
    delete: list[str]
    opens: bool = False  # The repository has been private until now.
    last_repo: str | None = None  # if the dataset was last pushed to or pulled from another
    faces: Faces = field(default_factory=Faces)
    withdrawn: list[str] = field(default_factory=list)  # samples that only the history will hold
    erases: bool = False  # those
    others: list[str] = field(default_factory=list)  # files that become public with the dataset
    commit: str | None = None

    @property
    def is_safe(self) -> bool:
        """Whether nothing becomes public that its owner should look at first."""
        return not (self.faces.samples or self.others or (self.withdrawn and not self.erases))


def push_dataset(
    name: str | None = None,
    *,
    workspace: Workspace | None = None,
    repo: str | None = None,
    public: bool = False,
    license: str | None = None,
    tag: str | None = None,
    replace_commit: str | None = None,
    erase_withdrawn: bool = False,
    look_for_faces: bool = True,
    approve: Callable[[Plan], bool] = lambda plan: plan.is_safe,
    workers: int | None = None,
) -> Plan:
    """Push the dataset `name`, by default the one built last, if `approve` takes the plan."""
    workspace = workspace or Workspace()
    folder = workspace.built(name)
    if tag and not re.fullmatch(r"(?!main$|[0-9a-f]{7,40}$)\w+([.-]\w+)*", tag, re.ASCII):
        raise UnglassError(f"{tag!r} cannot name a tag. Use letters, digits, '.' and '-': v1.0.")
    with holding(folder):
        push = _Push(folder, Remote.named(repo or folder.name), public, license, replace_commit)
        plan = push.plan(tag, erase_withdrawn)
        if public and look_for_faces:
            plan = replace(plan, faces=screen(folder, push.unseen(), workspace, workers))
        if not approve(plan):
            return plan
        return replace(plan, commit=push.carry_out(plan, tag))


class _Push:
    def __init__(
        self, folder: Path, remote: Remote, public: bool, license: str | None, over: str | None
    ) -> None:
        self.folder, self.remote, self.public, self.over = folder, remote, public, over
        self.license = licence_id(license)
        self.ledger, self.built = Ledger(folder, remote.repo), Card.read(folder)
        if not (self.built.summary and self.built.shards):
            raise UnglassError(f"{folder / CARD} lists no shards. Build it again.")
        self.last_repo, self.history = self.built.summary.repo, History()
        pulled = Ledger(folder, self.last_repo or "").card("pulled")
        self.is_copy = Card.parse(pulled, self.ledger.root).files == self.built.files
        shards = (path for path in self.built.files if path.endswith(".parquet"))
        if broken := [path for path in shards if not read_entries(folder / path)]:
            raise UnglassError(f"{folder / broken[0]} is missing or damaged. Build it again.")
        self._look()

    def plan(self, tag: str | None, erasing: bool) -> Plan:
        repo, head, upload = self.remote.repo, self.head, self._absent()
        if len(upload) > MAX_FILES:
            raise UnglassError(f"One commit takes {MAX_FILES:,} files. Push {repo} in parts.")
        self.remote.validate(self.text)
        tagged = self.remote.tags().get(tag) if tag and head.commit else None
        if tagged and (tagged != head.commit or self.text != head.text or upload):
            raise UnglassError(f"{repo} has a tag {tag}, which others may cite. Choose a new one.")
        opens = bool(head.commit and self.public and not head.is_public)
        if head.commit and (opens or erasing):
            self.history = read_history(self.remote.stored(), head, self.card, self.ledger)
        count = sum(len(self.ledger.samples(path)) for path in _largest(self.card))
        added = sum(map(len, self._new(head.card).values()))
        before = sum(s.count for s in head.card.summary.splits.values()) if head.card.summary else 0
        return Plan(
            repo=repo,
            url=self.remote.url,
            public=self.public,
            count=count,
            added=added,
            removed=max(0, before + added - count),
            upload=upload,
            upload_bytes=len(self.text) + sum((self.folder / p).stat().st_size for p in upload),
            delete=self._stale(),
            opens=opens,
            last_repo=self.last_repo if self.last_repo != repo else None,
            withdrawn=self.history.withdrawn,
            erases=erasing,
            others=self.history.others if opens else [],
        )

    def unseen(self) -> dict[str, list[str]]:
        """Return the samples that the public has not seen yet, by shard."""
        return self._new(self.head.card if self.head.is_public else Card())

    def carry_out(self, plan: Plan, tag: str | None) -> str:
        sweep_partials(self.ledger.root)
        if not self.head.commit:
            self.remote.create(self.public)
        if not self.is_copy:
            self.ledger.note_pushed(self.card.files)
        message = f"Add {counted(plan.added, 'sample')} and remove {plan.removed:,}"
        commit = ask(lambda: self._commit(message), self.remote.repo)
        self.ledger.note_card("seen", self.text)
        if plan.erases and (files := unused(self.history.files, self.remote.head().paths)):
            self.remote.erase(files)
            head = self.remote.head()  # Erasing rewrites the history, and so renames the commit.
            commit = str(head.commit) if head.text == self.text else commit
        if self.public and not self.head.is_public:
            self.remote.publish()
        if tag:
            self.remote.tag(tag, commit)
        return commit

    def _commit(self, message: str) -> str:
        """Make the Hub's head what the card says. An earlier try may have done so unheard."""
        self._look()
        self.remote.upload(self.folder, self._absent())
        self.card.write(self.folder)
        self.ledger.note_card("seen", self.head.text)
        self.ledger.note_card("sent", self.text)
        if self.text == self.head.text and not self._absent():
            return str(self.head.commit)
        return self.remote.commit(self.head, self.text, self._absent(), self._stale(), message)

    def _look(self) -> None:
        """Read the Hub's head, and work out the card that may follow it."""
        repo, self.head = self.remote.repo, self.remote.head_for(self.public)
        card = self.built if self.head.is_named(self.over) else self._merged()
        theirs = self.head.card.summary
        year = theirs.year if theirs and theirs.year else date.today().year
        header = card.header | ({"license": self.license} if self.license else {})
        self.card = replace(card, header=header).summed_up(repo=repo, year=year)
        if self.is_copy and str(self.last_repo).lower() != repo.lower():
            self.card = self.card.summed_up(copy_of=self.last_repo)
        self.text = self.card.encode(self.folder.name)
        if self.public and not header.get("license"):
            raise no_licence("dataset")

    def _merged(self) -> Card:
        """Return the built card with what was written on the Hub, unless the data there changed."""
        repo, head, theirs = self.remote.repo, self.head, self.head.card
        texts = [self.ledger.card("seen"), self.ledger.card("sent")]
        known = [Card.parse(text, self.ledger.root) for text in texts if text]
        bases = [theirs] if head.text in texts else [c for c in known if c.files == theirs.files]
        is_ours = bases or theirs.files in ([], self.built.files)
        is_foreign = not theirs.summary and theirs.header.keys() & {"configs", "dataset_info"}
        short = str(head.commit)[:7]
        stale = set(theirs.files) - set(self.built.files)
        if self.is_copy and stale:
            raise UnglassError(
                f"{self.folder} is a pulled copy of an older version or a part, and would delete "
                f"the rest of {repo}. Build it anew, or pull with --config all."
            )
        if (
            is_foreign
            or not is_ours
            or not all(map(self.ledger.has_pushed, stale))
            or not head.paths.keys() >= set(theirs.files)
        ):
            raise UnglassError(
                f"The data of {repo} is not what this workspace last pushed, so nothing "
                f"was overwritten. Copy the other's captures here and build again, or choose "
                f"another --repo. Then --replace {short} puts this dataset in its place."
            )
        if not (card := self.built.merged([*bases, Card()][0], theirs, self.folder.name)):
            raise UnglassError(
                f"The same part of the card was changed both here and in {repo}, so nothing was "
                f"overwritten. Put what you want kept in {self.folder}/README.md, and push with "
                f"--replace {short}."
            )
        return card

    def _absent(self) -> list[str]:
        return [path for path in self.card.files if path not in self.head.paths]

    def _stale(self) -> list[str]:
        return sorted(self.head.paths.keys() & set(self.head.card.files) - set(self.card.files))

    def _new(self, old: Card) -> dict[str, list[str]]:
        """Return the samples that `old` lacks or has in another version, by shard."""
        before, now = set(old.files), set(self.card.files)
        known = {s for path in _largest(old) if path not in now for s in self.ledger.samples(path)}
        return {
            path: [sample for sample in self.ledger.samples(path) if sample not in known]
            for path in _largest(self.card)
            if path not in before
        }


def _largest(card: Card) -> list[str]:
    """Return the shards of the config with the largest pictures. All hold the same samples."""
    splits = next(reversed(card.shards.values()), {})
    return [path for paths in splits.values() for path in paths]
