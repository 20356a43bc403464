"""MODEL: whatever a user names as a model, turned into one."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import UnglassError
from ..core.extra import needs_extra
from ..dataset.hub.ids import HubId
from ..dataset.workspace import Workspace
from .checkpoint import CONFIG_FILE, WEIGHTS_FILE, Checkpoint
from .lite.model import SHIPPED, Lite
from .model import Model
from .nothing import Nothing
from .outputs import PREFIX, Outputs
from .subtract import Subtract
from .sweep.method import Sweep

if TYPE_CHECKING:
    from .trained import Trained

Word = str | os.PathLike[str]


def _zeroshot(options: Sequence[str] = (), run: "Trained | None" = None) -> Model:
    with needs_extra("The model zeroshot"):
        from .zeroshot.model import ZeroShot

    return ZeroShot(options, run)


# The methods that need no run. Each is imported here, so it must leave torch until it is called.
METHODS: dict[str, Callable[[], Model]] = {
    "input": Nothing,
    "lite": lambda: Lite.load(Checkpoint.read(SHIPPED), "lite"),
    "sweep": Sweep,
    "subtract": Subtract,
    "zeroshot": _zeroshot,
}
_CHECKPOINT = CONFIG_FILE, WEIGHTS_FILE


def load_model(word: Word, workspace: Workspace | None = None) -> Model:
    """Open a method by its name, `outputs:DIR`, a run by its name or folder, or a Hub id.

    `zeroshot` and its runs take options after colons, as in `zeroshot:quick:steps=50`.
    """
    workspace = workspace or Workspace()
    if isinstance(word, str) and word.startswith(PREFIX):
        return Outputs(word.removeprefix(PREFIX))
    word, options = _split_options(word)
    if method := _method(word, workspace):
        return _zeroshot(options) if method == "zeroshot" else _plain(METHODS[method](), options)
    folder = _folder(place := _locate(word, workspace))
    # The name goes into tables that get published, so it holds no local path.
    name = f"{place.repo}@{folder.name[:7]}" if isinstance(place, HubId) else folder.resolve().name
    checkpoint = Checkpoint.read(folder)
    if checkpoint.config.method == "lite":
        return _plain(Lite.load(checkpoint, name), options)
    with needs_extra(f"The model {word}"):
        from .trained import load_trained

        run = load_trained(checkpoint, name)
    return _zeroshot(options, run) if run.method.name == "zeroshot" else _plain(run, options)


def find_checkpoint(word: Word, workspace: Workspace | None = None) -> Path:
    """Return the folder of `lite`, of a run by its name or path, or of a Hub model, fetched."""
    workspace = workspace or Workspace()
    return SHIPPED if _method(word, workspace) == "lite" else _folder(_locate(word, workspace))


def _method(word: Word, workspace: Workspace) -> str | None:
    if not isinstance(word, str) or word not in METHODS:
        return None
    for folder in filter(_is_checkpoint, (Path(word), workspace.runs / word)):
        raise UnglassError(
            f"{word} is both a method and the run in {folder}. "
            f"Write {folder.absolute()} for the run, or rename it."
        )
    return word


def _split_options(word: Word) -> tuple[Word, list[str]]:
    """The colon of a drive, of hf:// or in a folder's own name starts no option."""
    parts = re.fullmatch(r"(.+?)((?::[^:/\\]*)+)", word) if isinstance(word, str) else None
    if not parts or Path(word).expanduser().exists():
        return word, []
    return parts[1], parts[2].split(":")[1:]


def _plain(model: Model, options: Sequence[str]) -> Model:
    if options:
        raise UnglassError(f"{model.name} takes no options. Leave out :{':'.join(options)}.")
    return model


def _locate(word: Word, workspace: Workspace) -> Path | HubId:
    path, run = Path(word).expanduser(), workspace.runs / word
    id = HubId.match(word, "model") if isinstance(word, str) else None
    if id and (id.is_explicit or not path.parent.is_dir()):  # The Hub is told of no local path.
        return id
    if id and _is_checkpoint(path) and id.cache.exists():
        raise UnglassError(
            f"{word} is both a model on the Hub and a folder here. "
            f"Write ./{word} for the folder, or hf://{word} for the model."
        )
    is_name = isinstance(word, str) and word == path.name != ""
    if is_name and _is_checkpoint(run):
        if _is_checkpoint(path) and not path.samefile(run):
            raise UnglassError(
                f"{word} is both a run in the workspace and a folder here. "
                f"Write ./{word} for the folder, or {run} for the run."
            )
        return run
    if word and _is_checkpoint(path):
        return path
    if is_name and run.is_dir():
        raise UnglassError(f"The run {run} has no checkpoint yet. Let `models train` go on.")
    if word and path.exists():
        raise UnglassError(
            f"{word} is not a run's folder, which holds {' and '.join(_CHECKPOINT)}. "
            f"`models eval` takes another tool's results as {PREFIX}{word}."
        )
    runs = sorted(folder.name for folder in workspace.runs.glob("*") if _is_checkpoint(folder))
    raise UnglassError(
        f"{os.fspath(word)!r} is no folder, no method ({', '.join(METHODS)}) and no run in "
        f"{workspace.root} (it has: {', '.join(runs) or 'none'})."
        + (f" For a model on the Hub, write hf://{word}." if id else "")
    )


def _folder(place: Path | HubId) -> Path:
    if isinstance(place, Path):
        return place
    from ..dataset.hub.weights import fetch_model

    return fetch_model(place)


def _is_checkpoint(folder: Path) -> bool:
    return all((folder / name).is_file() for name in _CHECKPOINT)
