import os
import signal
import tempfile

import pytest
from hypothesis import settings

# Before `datasets` is imported: tests reach no server.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
# Before torch is imported: its threads spin while they wait, and would starve the other workers.
os.environ["OMP_NUM_THREADS"] = "1"
# Before `gphoto2` is imported: its virtual camera takes the place of USB.
_VIEW = tempfile.TemporaryDirectory()
os.environ["VCAMERADIR"] = _VIEW.name
# A background job ignores Ctrl-C, and so would the commands that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # and one under nohup ignores a closed terminal
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a camera, a browser or the disk."""
    return os.cpu_count() + 1


def pytest_collection_modifyitems(items):
    """Start the longest test first, or it would run alone at the end."""
    items.sort(key=lambda item: item.path.name != "test_readme.py")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home folder of the test's own, where libgphoto2 keeps some settings."""
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def workspace(tmp_path):
    from unglass.dataset.workspace import Workspace

    return Workspace(tmp_path / "data")


@pytest.fixture
def load(tmp_path):
    """`datasets.load_dataset`, with a cache of the test's own."""
    from datasets import load_dataset

    return lambda path, *args: load_dataset(str(path), *args, cache_dir=str(tmp_path / "hf"))


@pytest.fixture
def online(monkeypatch):
    """Let a pretrained model come from the real Hub, once."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in Hub, to which this process and its children are logged in as `ada`."""
    from huggingface_hub import constants

    from standins.hub import Hub

    with Hub(tmp_path / "hub") as hub:
        home = tmp_path / "hf-home"
        for name, value in hub.environment(home).items():
            monkeypatch.setenv(name, value)
        # The client read these from the environment when it was imported.
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        known = {"ENDPOINT": hub.url, "HUGGINGFACE_CO_URL_TEMPLATE": template}
        known |= {"HF_HUB_CACHE": str(home / "hub"), "HF_ASSETS_CACHE": str(home / "assets")}
        known |= {"HF_TOKEN_PATH": str(home / "token"), "HF_HUB_OFFLINE": False}
        for name, value in (known | {"HF_HUB_DISABLE_XET": True}).items():
            monkeypatch.setattr(constants, name, value)
        yield hub
