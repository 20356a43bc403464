"""The push itself: a run's published files and its card, in one commit."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.errors import UnglassError
from ...core.files import exclusive, sweep_partials
from ...dataset.card import CARD
from ...dataset.hub.client import ask
from ...dataset.hub.ids import HubId
from ...dataset.hub.ledger import Ledger
from ...dataset.hub.remote import Remote, licence_id, no_licence
from ...dataset.resolve import Data
from ...dataset.workspace import Workspace
from ..checkpoint import CONFIG_FILE, FILES, WEIGHTS_FILE, Checkpoint
from ..lite.model import SHIPPED
from ..load import Word, find_checkpoint
from ..scoring.evaluate import evaluate
from ..scoring.results import Result
from .card import Made, ModelCard

_ALWAYS = {CARD, ".gitattributes"}


@dataclass(frozen=True)
class Plan:
    """What a push does. Once it is done, `commit` is set."""

    repo: str
    url: str
    public: bool
    upload: list[str]  # besides the card
    upload_bytes: int
    card: str
    opens: bool  # The repository has been private until now.
    others: list[str]  # files that become public with the model
    drops_scores: bool  # The Hub's card has scores of other weights, and this one has none.
    commit: str | None = None

    @property
    def is_safe(self) -> bool:
        return not self.others


def push_model(
    run: Word,
    *,
    workspace: Workspace | None = None,
    repo: str | None = None,
    public: bool = False,
    license: str | None = None,
    score_on: Sequence[Data] = (),
    replace_commit: str | None = None,
    approve: Callable[[Plan], bool] = lambda plan: plan.is_safe,
    workers: int | None = None,
) -> Plan:
    """Push `run`, with its scores on each test set of `score_on`, if `approve` takes the plan."""
    workspace = workspace or Workspace()
    folder = find_checkpoint(run, workspace)
    if isinstance(run, str) and HubId.match(run, "model") and folder != Path(run).expanduser():
        raise UnglassError(f"{run} is on the Hub already. Name a run of your own.")
    name = "lite" if folder == SHIPPED else folder.resolve().name
    checkpoint, remote = Checkpoint.read(folder), Remote.named(repo or name, "model")
    ledger = Ledger(workspace.runs / name, remote.repo)
    with _held_copy(checkpoint, workspace.cache / "push" / name, remote.repo) as copy:
        sweep_partials(ledger.root)
        push = _Push(copy, remote, ledger, public, licence_id(license), replace_commit)
        if score_on:
            push.results = evaluate(copy.folder, score_on, workspace=workspace, workers=workers)
        plan = push.plan()
        return replace(plan, commit=push.carry_out()) if approve(plan) else plan


@contextmanager
def _held_copy(checkpoint: Checkpoint, scratch: Path, repo: str) -> Iterator[Checkpoint]:
    """A run that is still training must not change between being scored and being sent."""
    busy = f"Another process is pushing {scratch.name}. Wait for it to end."
    with exclusive(scratch.with_name(f".{scratch.name}.lock"), busy):
        try:
            copy = replace(checkpoint, folder=scratch / HubId(repo).name)
            copy.write()
            yield copy
        finally:
            shutil.rmtree(scratch, ignore_errors=True)  # and with it, what a killed push left


class _Push:
    def __init__(
        self,
        checkpoint: Checkpoint,
        remote: Remote,
        ledger: Ledger,
        public: bool,
        license: str | None,
        over: str | None,
    ) -> None:
        self.folder, self.config = checkpoint.folder, checkpoint.config
        self.remote, self.ledger = remote, ledger
        self.public, self.license, self.over = public, license, over
        self.content = hashlib.sha256(checkpoint.weights).hexdigest()  # as the Hub names it
        self.results: Sequence[Result] = ()
        self._look()
        remote.validate(self._text())  # before the scoring, which may take long

    def plan(self) -> Plan:
        self.remote.validate(text := self._text())
        opens = bool(self.head.commit and self.public and not self.head.is_public)
        upload = [] if self._is_there() else list(FILES)
        return Plan(
            repo=self.remote.repo,
            url=self.remote.url,
            public=self.public,
            upload=upload,
            upload_bytes=len(text) + sum((self.folder / name).stat().st_size for name in upload),
            card=text.decode(),
            opens=opens,
            others=self._others() if opens else [],
            drops_scores=bool(self.card.made.scores and not self._made().scores),
        )

    def carry_out(self) -> str:
        self.ledger.note_weights(self.content)  # If this fails, the Hub is as it was.
        if not self.head.commit:
            self.remote.create(self.public)
        commit = ask(self._commit, self.remote.repo, "model")
        if self.public and not self.head.is_public:
            self.remote.publish()
        return commit

    def _commit(self) -> str:
        """Make the Hub's head this model. An earlier try may have done so unheard."""
        self._look()
        upload = () if self._is_there() else FILES
        if not upload and self._text() == self.head.text:
            return str(self.head.commit)
        self.remote.upload(self.folder, upload)
        message = f"Publish step {self.config.step:,} of {self.config.trained_steps:,}"
        return self.remote.commit(self.head, self._text(), upload, (), message)

    def _look(self) -> None:
        """Read the Hub's head, and refuse to follow it if anything would be lost or exposed."""
        repo, head = self.remote.repo, self.remote.head_for(self.public)
        self.head, self.card = head, ModelCard(head.card)
        self.their_config = self.remote.read(head, CONFIG_FILE)
        if self.public and not (self.license or self.card.license):
            raise no_licence("model")
        if head.is_named(self.over):
            return
        way_out = f"or pass --replace {str(head.commit)[:7]}"
        theirs = head.paths.get(WEIGHTS_FILE)
        is_ours = theirs and (theirs == self.content or self.ledger.has_weights(theirs))
        if not is_ours and head.paths.keys() - _ALWAYS:
            raise UnglassError(
                f"{repo} holds files that this run did not push, so nothing was overwritten. "
                f"Choose another --repo, {way_out} to put this model there."
            )
        if self.card.is_edited:
            raise UnglassError(
                f"The card of {repo} was edited in its model-index, or between the marks, which a "
                f"push rewrites. So nothing was overwritten. Move the edit out of there, {way_out}."
            )

    def _is_there(self) -> bool:
        has_weights = self.head.paths.get(WEIGHTS_FILE) == self.content
        is_whole = self.head.paths.keys() >= set(FILES)
        config = (self.folder / CONFIG_FILE).read_bytes()
        return has_weights and is_whole and self.their_config == config

    def _made(self) -> Made:
        made = Made.of(self.config, self.remote.repo, self.results)
        stays = not self.results and self.head.paths.get(WEIGHTS_FILE) == self.content
        return made.scored_as(self.card.made) if stays and not self.card.is_edited else made

    def _text(self) -> bytes:
        return self.card.encode(self.folder.name, self._made(), self.config, self.license)

    def _others(self) -> list[str]:
        stored = self.remote.stored()
        names = {*self.head.paths, *(file.filename for file in stored)} - _ALWAYS - set(FILES)
        earlier = {f.file_oid for f in stored if f.filename == WEIGHTS_FILE} - {self.content}
        return [
            *sorted(names),
            *(f"an earlier {WEIGHTS_FILE} ({id[:7]})" for id in sorted(earlier)),
        ]
