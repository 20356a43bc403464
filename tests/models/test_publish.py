import json
import time

import pytest
from huggingface_hub import ModelCard, constants
from msgspec.structs import replace
from typer.testing import CliRunner

from kit import triplet
from standins.methods import lay_out
from unglass.core.errors import UnglassError
from unglass.core.files import digest
from unglass.dataset.build import build_dataset
from unglass.dataset.hub import weights
from unglass.dataset.hub.ids import HubId
from unglass.dataset.hub.push import push_dataset
from unglass.models.checkpoint import FILES, Checkpoint, Config, Schedule, Scores
from unglass.models.cli import app
from unglass.models.publish import push
from unglass.models.publish.push import push_model
from unglass.models.scoring.evaluate import evaluate
from unglass.models.seen import Seen
from unglass.models.training.mix import Mix, StoredShare

KEY = "models/ada/run"
PUBLIC = {"public": True, "license": "MIT"}
NRD = StoredShare("ada/nrd", "1", "f", "default", 9, 3, False, {})
CONFIG = Config(
    method="distill",
    preset="narrow",
    ablation="c3",
    network={},
    schedule=Schedule(crop_px=32, batch_size=2, learning_rate=0.001, validate_every=5),
    seed=0,
    data=Mix((NRD, replace(NRD, name="mine", revision=None)), None, 1, 3, True),
    data_summary="Training on <b>mine</b>.",
    step=5,
    trained_steps=10,
    preset_steps=4000,
    validation=Scores(21.5, 0.8),
    doing_nothing=Scores(20.25, 0.75),
    validation_count=3,
    weights_digest="",
)


@pytest.fixture(autouse=True)
def _ready(monkeypatch, workspace, hub):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setenv("UNGLASS_WORKSPACE", str(workspace.root))
    train(workspace, b"first")


def train(workspace, content):
    config = replace(CONFIG, weights_digest=digest(content))
    Checkpoint(workspace.runs / "run", config, content, Seen.of({}, ["ab"])).write()


def card(hub):
    return hub.files(KEY)["README.md"].decode()


def edit(hub, old, new):
    assert old in card(hub)
    return hub.write(KEY, {"README.md": card(hub).replace(old, new).encode()})


def test_only_the_published_files_go_in_one_private_commit(hub, workspace):
    (workspace.runs / "run/state.safetensors").write_bytes(b"private")
    assert push_model("run", approve=lambda plan: False).commit is None
    assert not hub.repos
    plan = push_model("run")
    assert (plan.url, plan.commit) == (f"{hub.url}/ada/run", hub.repos[KEY].head)
    assert (hub.repos[KEY].private, len(hub.repos[KEY].commits)) == (True, 2)
    assert set(hub.files(KEY)) == {*FILES, "README.md", ".gitattributes"}
    assert ModelCard(card(hub)).data.datasets == ["ada/nrd"]
    assert "| doing nothing | 20.25 | 0.7500 |" in card(hub)
    assert "<b>" not in card(hub)
    again = push_model("run")
    assert (again.commit, again.upload) == (plan.commit, [])


def test_a_name_stays_text_in_the_card(hub, workspace):
    name = "a/b\n# <img src=x> [x](y) | -->"
    data = replace(CONFIG.data, stored=(replace(NRD, name=name),))
    words = dict.fromkeys(["preset", "ablation", "data_summary"], name)
    config = replace(CONFIG, data=data, weights_digest=digest(b"odd"), **words)
    Checkpoint(workspace.runs / "run", replace(config, started_from=config), b"odd", Seen()).write()
    push_model("run")
    page = ModelCard(card(hub))
    assert page.data.datasets == [name]
    assert page.text.count("a/b &#35; &#60;img src=x&#62; &#91;x&#93;(y) &#124; --&#62;") == 4
    assert "<img" not in page.text


def test_a_model_is_fetched_alone_by_commit_and_again_offline(hub, workspace, monkeypatch):
    first = push_model("run").commit
    train(workspace, b"second")
    push_model("run")
    hub.write(KEY, {"code.py": b"print()"})
    hub.requests.clear()
    old, new = (weights.fetch_model(HubId("ada/run", revision)) for revision in (first, None))
    assert hub.fetched() <= set(FILES)
    assert [Checkpoint.read(f).config.weights_digest for f in (old, new)] == [
        *map(digest, [b"first", b"second"])
    ]
    assert weights.fetch_weights("ada/run", "code.py").read_bytes() == b"print()"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert weights.fetch_model(HubId("ada/run")) == new
    assert weights.fetch_weights("ada/run", "code.py").read_bytes() == b"print()"
    with pytest.raises(UnglassError, match="HF_HUB_OFFLINE"):
        weights.fetch_weights("ada/run", "other.bin")


def test_another_s_model_is_neither_fetched_nor_overwritten(hub):
    theirs = hub.write(KEY, {"config.json": b"{}", "model.safetensors": b"theirs"})
    with pytest.raises(UnglassError, match="not a model that `models push` published"):
        weights.fetch_model(HubId("ada/run"))
    assert hub.fetched() == {"config.json"}
    with pytest.raises(UnglassError, match="has no model ada/none"):
        weights.fetch_model(HubId("ada/none"))
    with pytest.raises(UnglassError, match=f"--replace {theirs[:7]}"):
        push_model("run", **PUBLIC)
    assert hub.repos[KEY].head == theirs
    push_model("run", replace_commit=theirs[:7], **PUBLIC)
    assert hub.files(KEY)["model.safetensors"] == b"first"


def test_a_model_that_arrives_during_the_push_is_kept(hub):
    hub.faults["commit"] = [lambda: hub.write(KEY, {"model.safetensors": b"theirs"}) and None]
    with pytest.raises(UnglassError, match="nothing was overwritten"):
        push_model("run")
    assert hub.files(KEY)["model.safetensors"] == b"theirs"


def test_the_owner_s_words_stay_and_an_edit_of_the_made_part_stops_the_push(hub, workspace):
    push_model("run", license="mit")
    edit(hub, "# run\n", "# Our model\n\nRead the paper.\n")
    edit(hub, "datasets:\n", "# Ours\nversion: 1.10\ndatasets:\n- eve/more\n")
    hub.write(KEY, {"README.md": card(hub).encode() + b"\nThanks.\n"})
    edited = card(hub)
    train(workspace, b"second")
    push_model("run")
    assert (card(hub), hub.files(KEY)["model.safetensors"]) == (edited, b"second")
    commit = edit(hub, "## Use", "## Usage")
    with pytest.raises(UnglassError, match="Move the edit"):
        push_model("run")
    push_model("run", replace_commit=commit)
    assert card(hub) == edited


def test_nothing_becomes_public_unasked(hub, workspace):
    with pytest.raises(UnglassError, match="needs a licence"):
        push_model("run", public=True)
    with pytest.raises(UnglassError, match="must be one of"):
        push_model("run", public=True, license="mine")
    assert not hub.repos
    push_model("run")
    hub.write(KEY, {"notes.txt": b"private"})
    train(workspace, b"second")
    plan = push_model("run", **PUBLIC)
    assert (plan.commit, hub.repos[KEY].private) == (None, True)
    assert [name[:16] for name in plan.others] == ["notes.txt", "an earlier model"]
    push_model("run", approve=lambda plan: True, **PUBLIC)
    assert not hub.repos[KEY].private
    with pytest.raises(UnglassError, match="is public"):
        push_model("run")


def test_scores_stay_as_long_as_their_weights(hub, workspace, tmp_path, monkeypatch):
    lay_out(tmp_path / "my set")
    monkeypatch.setattr(push, "evaluate", lambda _, data, **options: evaluate("input", data))
    push_model("run", score_on=[tmp_path / "my set"])
    scored = card(hub)
    assert "**my set: transmission**" in scored
    assert ModelCard(scored).data.eval_results[0].dataset_type == "my-set"
    assert not push_model("run", license="mit").drops_scores
    assert card(hub).replace("license: mit\n", "") == scored
    train(workspace, b"second")
    assert push_model("run").drops_scores
    assert "my set" not in card(hub)


@pytest.mark.parametrize(
    ("route", "fault"), [("commit", "mute"), ("commit", 503), ("upload", "drop"), ("create", 429)]
)
def test_a_failing_hub_gets_one_whole_commit(hub, route, fault):
    hub.faults[route] = [fault]
    assert push_model("run").commit == hub.repos[KEY].head
    assert (len(hub.repos[KEY].commits), hub.files(KEY)["model.safetensors"]) == (2, b"first")


def test_without_a_token_the_command_says_how_to_log_in(hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    done = CliRunner().invoke(app, ["push", "run"])
    assert (done.exit_code, done.stdout) == (2, "")
    assert "hf auth login" in done.stderr
    assert not hub.requests


def test_from_a_published_dataset_to_a_published_model_with_the_same_scores(
    hub, workspace, tmp_path
):
    pytest.importorskip("torch")
    from unglass.models.training.train import train

    for split, seeds in {"train": range(4), "test": range(4, 6)}.items():
        lay_out(tmp_path / "set" / split, {str(n): triplet(n, (160, 120)) for n in seeds})
    build_dataset("set", [tmp_path / "set"], workspace=workspace)
    push_dataset()
    options = {"steps": 3, "crop_px": 32, "learning_rate": 0.1, "device": "cpu"}
    train("distill", "ada/set", name="net", preset="narrow", **options)
    assert not [path for path in hub.fetched() if "test" in path]
    [local] = evaluate("net", "ada/set")

    done = CliRunner().invoke(app, ["push", "net", "--eval", "ada/set", "--json"])
    assert done.exit_code == 0, done.stderr
    [remote] = evaluate(f"ada/net@{json.loads(done.stdout)['commit']}", "ada/set")
    assert remote.rows == local.rows
    assert local.summary().mean != local.summary().input
    assert len(evaluate("ada/net", "ada/set", split="train")[0].seen) == 3
    files = hub.files("models/ada/net")
    assert not [name for name, data in files.items() if tmp_path.name.encode() in data]
    published = ModelCard(files["README.md"].decode()).data.eval_results
    scores = {result.metric_type: result.metric_value for result in published}
    assert scores == pytest.approx(local.summary().mean, abs=1e-4)
