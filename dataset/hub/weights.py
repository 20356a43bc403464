"""Models' files from the Hub, through its own cache."""

from dataclasses import replace
from pathlib import Path

from huggingface_hub import HfApi, try_to_load_from_cache

from ...core.errors import UnglassError
from .client import ask
from .ids import HubId
from .snapshot import Snapshot

CONFIG, WEIGHTS, SEEN = "config.json", "model.safetensors", "seen.msgpack"


def fetch_weights(repo: str, filename: str) -> Path:
    """Return one file of anyone's model. Once it is in the cache, the Hub is not asked again."""
    if isinstance(path := try_to_load_from_cache(repo, filename), str):
        return Path(path)
    return Path(ask(lambda: HfApi().hf_hub_download(repo, filename), repo, "model"))


def fetch_model(id: HubId) -> Path:
    """Return a folder with the files of a model that unglass published, as of one commit."""
    hub = Snapshot(replace(id, kind="model"), or_last=True)
    # The config comes first, since another maker's weights may be gigabytes.
    if CONFIG not in hub.paths or b'"format_version"' not in hub.fetch([CONFIG])[0].read_bytes():
        raise UnglassError(
            f"{id.repo} is not a model that `models push` published. "
            "To score another tool, run it yourself and pass outputs:DIR."
        )
    hub.fetch([WEIGHTS, *hub.paths.keys() & {SEEN}])
    return hub.folder
