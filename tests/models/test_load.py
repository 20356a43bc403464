from pathlib import Path

import pytest

from unglass.core.errors import UnglassError
from unglass.core.extra import needs_extra
from unglass.dataset.hub.ids import HubId
from unglass.models.load import find_checkpoint, load_model


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mark(folder):
    Path(folder).mkdir(parents=True)
    for name in ("config.json", "model.safetensors"):
        Path(folder, name).write_text("{}")
    return Path(folder)


def test_a_run_is_found_by_name_or_folder_and_never_by_a_guess(workspace):
    run = mark(workspace.runs / "first")
    Path("first").mkdir()
    assert find_checkpoint("first", workspace) == find_checkpoint(run, workspace) == run
    Path("first").rmdir()
    folder = mark("first")
    with pytest.raises(UnglassError, match="both a run in the workspace and a folder"):
        find_checkpoint("first", workspace)
    assert find_checkpoint("./first", workspace) == folder


def test_a_method_yields_to_no_folder_but_is_not_confused_with_a_run(workspace):
    Path("input").mkdir()
    assert load_model("input", workspace).name == "input"
    mark(workspace.runs / "input")
    with pytest.raises(UnglassError, match="both a method and the run"):
        load_model("input", workspace)


@pytest.mark.parametrize(
    ("word", "words"),
    [
        ("frist", r"no method \(input.*it has: first\)"),
        ("young", "no checkpoint yet"),
        ("results", "as outputs:results"),
        ("results/typo", "write hf://results/typo"),
        ("outputs:", "names no folder"),
        ("outputs:nowhere", "names no folder"),
        ("", "is no folder"),
    ],
)
def test_other_words_are_explained(workspace, word, words):
    mark(workspace.runs / "first")
    (workspace.runs / "young").mkdir()
    Path("results").mkdir()
    with pytest.raises(UnglassError, match=words):
        load_model(word, workspace)


def test_a_hub_id_that_is_also_a_folder_is_refused(hub, workspace):
    folder = mark("ada/net")
    assert find_checkpoint("ada/net", workspace) == folder
    assert not hub.requests
    HubId.parse("ada/net", "model").cache.mkdir(parents=True)
    with pytest.raises(UnglassError, match="both a model on the Hub and a folder"):
        find_checkpoint("ada/net", workspace)


def test_only_the_extra_s_own_packages_are_explained():
    with pytest.raises(ModuleNotFoundError), needs_extra("This"):
        import nothing_by_this_name  # noqa: F401
