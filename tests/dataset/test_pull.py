import io
import json
import time
import zipfile

import datasets
import pytest
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st

from kit import capture, encode, run, triplet
from unglass.core.errors import UnglassError
from unglass.core.words import Role
from unglass.dataset.build import build_dataset
from unglass.dataset.card import Card
from unglass.dataset.export import export_dataset
from unglass.dataset.hub.ids import HubId
from unglass.dataset.hub.pull import pull_dataset
from unglass.dataset.hub.push import push_dataset
from unglass.dataset.resolve import resolve
from unglass.dataset.roles import parse_roles, tell_roles
from unglass.dataset.workspace import Workspace

I, B, T = Role  # noqa: E741
SHOTS = [[encode(image) for image in triplet(seed)] for seed in range(3)]


@pytest.fixture
def nrd(hub, tmp_path, monkeypatch):
    """The card of ada/nrd, which has two configs and two splits."""
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.chdir(tmp_path)
    owner = Workspace(tmp_path / "owner")
    monkeypatch.setattr("unglass.capture.session.new_id", lambda: "20270101-120000-000-00000000")
    capture(owner, triplet(0))
    lay(tmp_path / "old", {"train/blended/a.jpg": SHOTS[1][0], "val/blended/b.jpg": SHOTS[2][0]})
    build_dataset("nrd", [owner.captures, tmp_path / "old"], workspace=owner)
    push_dataset(workspace=owner)
    hub.requests.clear()
    return Card.read(owner.dataset("nrd"))


def lay(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def contents(samples):
    return [(s.split, [p.read() for p in s.pictures.values()]) for s in samples]


def parquet(**columns):
    features = datasets.Features(dict.fromkeys(columns, datasets.Image()))
    cells = {name: [data and {"bytes": data} for data in shots] for name, shots in columns.items()}
    datasets.Dataset.from_dict(cells, features).to_parquet(buffer := io.BytesIO(), batch_size=1)
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_only_what_is_needed_is_fetched_and_only_once(hub, nrd, monkeypatch):
    source = resolve("ada/nrd", config="full", split="validation")
    assert [sample.id for sample in source.samples] == ["old-val-b"]
    assert source.revision == hub.repos["ada/nrd"].head
    assert hub.fetched() == {"README.md", *nrd.shards["full"]["validation"]}
    hub.requests.clear()
    resolve("hf://ada/nrd", config="full", split="validation")
    assert hub.requests == [("info", None)]

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert contents(resolve("ada/nrd", config="full", split="validation").samples) == contents(
        source.samples
    )
    with pytest.raises(UnglassError, match="HF_HUB_OFFLINE is set"):
        resolve("ada/nrd")


def test_every_command_takes_a_hub_id(nrd, workspace, load, monkeypatch):
    monkeypatch.setenv("UNGLASS_WORKSPACE", str(workspace.root))
    for words in (
        ["info", "ada/nrd"],
        ["audit", "ada/nrd"],
        ["export", "ada/nrd@main", "--layout=berkeley", "--out=pairs"],
        ["build", "mine", "--from", "ada/nrd"],
        ["pull", "ada/nrd"],
    ):
        count = json.loads(run("dataset", *words, "--json").stdout)["count"]
        assert count == (1 if words[0] == "export" else 3)  # Two have lost their T.
    assert sum(load(workspace.dataset("nrd")).num_rows.values()) == 3
    assert "- **ada/nrd**" in (workspace.dataset("mine") / "README.md").read_text()


def test_a_pull_updates_its_own_copy_and_nothing_else(hub, nrd, workspace):
    part = pull_dataset("ada/nrd", workspace=workspace, split="validation")
    assert (part.splits, len(list(part.path.rglob("*.parquet")))) == ({"validation": 1}, 1)
    hub.requests.clear()
    whole = pull_dataset("ada/nrd", workspace=workspace, config="all")
    assert Card.read(whole.path) == nrd
    assert hub.fetched().isdisjoint(nrd.shards["default"]["validation"])

    with (whole.path / "README.md").open("a") as card:
        card.write("My remark.")
    with pytest.raises(UnglassError, match="Pass --name"):
        pull_dataset("ada/nrd", workspace=workspace)
    assert pull_dataset("ada/nrd", name="fresh", workspace=workspace).count == 3


@pytest.mark.parametrize("fault", [429, 503, "drop", "cut"])
def test_a_download_outlasts_trouble(hub, nrd, workspace, fault):
    hub.faults |= {"info": [fault], "tree": [fault], "resolve": [fault, None] * 4}
    folder = pull_dataset("ada/nrd", workspace=workspace).path
    assert all(
        (folder / p).read_bytes() == hub.files("ada/nrd")[p] for p in Card.read(folder).files
    )


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("ada/none", {}, "The Hub has no dataset ada/none"),
        ("bob/secret", {}, "If it is private"),
        ("bob/gated", {}, "is gated"),
        ("ada/nrd@v9", {}, "no such tag"),
        ("ada/nrd", {"config": "raw"}, "It has: default, full"),
        ("ada/nrd", {"split": "dev"}, "no split 'dev'"),
        ("old/typo", {}, "no file or folder.* write hf://old/typo"),
    ],
)
def test_what_cannot_be_had_is_explained(hub, nrd, data, options, message):
    for name, flag in (("bob/secret", "private"), ("bob/gated", "gated")):
        hub.write(name, {"README.md": b"# Hello"})
        setattr(hub.repos[name], flag, True)
    with pytest.raises(UnglassError, match=message):
        resolve(data, **options)


def test_trouble_never_passes_an_old_version_off_as_the_newest(hub, nrd, workspace, capsys):
    old = resolve("ada/nrd").revision
    new = hub.write("ada/nrd", {"paper.pdf": b"pdf"})
    hub.faults["info"] = [500] * 50
    assert resolve("ada/nrd").revision == old
    assert "is read as it was last time" in capsys.readouterr().err
    with pytest.raises(UnglassError, match="in trouble"):
        pull_dataset("ada/nrd", workspace=workspace)
    hub.faults["info"] = [500]
    assert resolve("ada/nrd").revision == new


def test_splits_with_other_names_are_subsets_and_gaps_are_findings(hub, workspace, tmp_path):
    names, (blended, _, transmission) = ("dev", "real20", 2023), SHOTS[0]
    splits = ", ".join(f"{{split: {name}, path: data/{name}-*}}" for name in names)
    card = f"---\nlicense: cc0-1.0\nconfigs: [{{config_name: 7, data_files: [{splits}]}}]\n---\n"
    table = parquet(input=[blended, None], gt=[transmission] * 2)
    hub.write(
        "eve/set", {f"data/{n}-0.parquet": table for n in names} | {"README.md": card.encode()}
    )
    assert [s.metadata.subset for s in resolve("eve/set", split="real20").samples] == ["real20"] * 2
    assert hub.fetched() == {"README.md", "data/real20-0.parquet"}
    with pytest.raises(UnglassError, match="It has: validation, real20, 2023"):
        resolve("eve/set", split="train")
    exported = export_dataset("eve/set", "berkeley", tmp_path / "out")
    assert (exported.count, exported.left_out[0].detail[-15:]) == (3, "has no blended.")
    pulled = pull_dataset("eve/set", workspace=workspace, config="all")
    assert pulled.splits == {"validation": 1, "test": 2}
    assert Card.read(pulled.path).header["license"] == "cc0-1.0"
    assert len(resolve(pulled.path, split="2023").samples) == 1


def test_a_path_that_looks_like_an_id(hub, nrd, tmp_path):
    assert (len(resolve("old/train").samples), hub.requests) == (1, [])
    resolve("ada/nrd")
    lay(tmp_path, {"ada/nrd/blended/x.jpg": SHOTS[0][0]})
    with pytest.raises(UnglassError, match="both a dataset on the Hub and a path"):
        resolve("ada/nrd")
    assert (len(resolve("./ada/nrd").samples), len(resolve("hf://ada/nrd").samples)) == (1, 3)


def _foreign():
    (i0, b0, t0), (i1, b1, t1) = SHOTS[:2]
    pair = {"x/1.jpg": i0, "y/1.jpg": t0}
    card = b"---\nconfigs:\n- config_name: main\n  data_files:\n  - {split: train, path: 'a/*'}\n"
    card += b"  - {split: test, path: [b/**/*.parquet]}\n---\n"
    return {
        "columns": {
            "data/train-00000-of-00001.parquet": parquet(input_image=[i0], gt=[t0], mask=[b0]),
            "data/test-00000-of-00001.parquet": parquet(input_image=[i1], gt=[t1], mask=[b1]),
        },
        "splits by the card": {
            "README.md": card,
            "a/0.parquet": parquet(blended=[i0], clean=[t0]),
            "b/0.parquet": parquet(blended=[i1], clean=[t1]),
            "c/0.parquet": b"of another config",
        },
        "folders": {"train/Input/1.jpg": i0, "train/GT/1.jpg": t0}
        | {"test/Input/1.jpg": i1, "test/GT/1.jpg": t1},
        "words": {"train/1_input.jpg": i0, "train/1_target.jpg": t0}
        | {"test/1_input.jpg": i1, "test/1_target.jpg": t1},
        "zips": {
            "train_800.zip": zipped({"blended/1.jpg": i0, "transmission_layer/1.jpg": t0}),
            "test_100.zip": zipped({"blended/1.jpg": i1, "transmission_layer/1.jpg": t1}),
        },
        "metadata": {f"train/{name}": data for name, data in pair.items()}
        | {"train/metadata.csv": b"input_file_name,target_file_name\nx/1.jpg,y/1.jpg\n"}
        | {"test/1.jpg": i1, "test/2.jpg": t1}
        | {"test/metadata.jsonl": b'{"input_file_name": "1.jpg", "target_file_name": "2.jpg"}'},
    }


@pytest.mark.parametrize("kind", _foreign())
def test_other_makers_datasets_load(hub, workspace, kind):
    hub.write("eve/set", _foreign()[kind])
    expected = [("test", SHOTS[1][::2]), ("train", SHOTS[0][::2])]
    assert contents(resolve("eve/set", split="test").samples) == expected[:1]
    assert not any(path.startswith(("train", "data/train", "a/", "c/")) for path in hub.fetched())
    assert sorted(contents(resolve("eve/set").samples)) == expected
    pulled = pull_dataset("eve/set", workspace=workspace)
    assert pulled.splits == {"train": 1, "test": 1}
    assert workspace.last_built() is None  # A bare `dataset push` must not send another's data.
    assert {sample.metadata.source for sample in resolve(pulled.path).samples} == {"eve/set"}


@pytest.mark.parametrize("as_table", [True, False])
def test_roles_that_cannot_be_told_are_asked_for(hub, as_table):
    shots = dict(zip(("photo", "reflection", "background"), SHOTS[0], strict=True))
    table = {"0.parquet": parquet(**{name: [data] for name, data in shots.items()})}
    hub.write("eve/set", table if as_table else {f"{n}/1.jpg": data for n, data in shots.items()})
    for roles in (None, "blended=photo,transmission=typo"):
        with pytest.raises(UnglassError, match=r"background.* --roles blended=NAME"):
            resolve("eve/set", roles=roles)
    roles = "Blended = Photo; transmission=background, reflection:reflection"
    assert contents(resolve("eve/set", roles=roles).samples) == [(None, SHOTS[0])]


def test_a_table_reaches_no_file_outside_its_dataset(tmp_path):
    table = f"input_file_name,gt_file_name\n../secret.jpg,{tmp_path}/secret.jpg".encode()
    lay(tmp_path, {"secret.jpg": SHOTS[0][0], "set/metadata.csv": table})
    [sample] = resolve(tmp_path / "set").samples
    for picture in sample.pictures.values():
        with pytest.raises(UnglassError, match="not in the dataset"):
            picture.open()


@pytest.mark.parametrize(
    ("names", "roles"),
    [
        ("blended transmission_layer reflection_layer", {I: 0, T: 1, B: 2}),
        ("img_input Ground-Truth", {I: 0, T: 1}),
        ("blended", {I: 0}),
        ("reflection clean", None),
        ("input background", None),
        ("input gt target", None),
    ],
)
def test_only_roles_beyond_doubt_are_told(names, roles):
    names = names.split()
    assert tell_roles(names) == (roles and {role: names[n] for role, n in roles.items()})


@pytest.mark.parametrize(
    "text", ["a,b", "transmission=a", "blended=a,transmission=A", "blended=", "x=y"]
)
def test_bad_roles_are_refused(text):
    with pytest.raises(UnglassError, match="Cannot read the roles"):
        parse_roles(text)


NAMES = st.from_regex(r"[a-z0-9]+([_.-][A-Z0-9]+)?", fullmatch=True).filter(lambda n: len(n) < 90)


@given(NAMES, NAMES, st.none() | NAMES | st.just("refs/pr/1"))
def test_every_spelling_of_an_id_is_read(user, name, revision):
    repo = f"{user}/{name}"
    at, page = (f"@{revision}", f"/tree/{revision}") if revision else ("", "")
    web = f"https://huggingface.co/datasets/{repo}{page}"
    for word in (repo + at, f"hf://{repo}{at}", f"hf://datasets/{repo}{at}", web, f"{web}/"):
        assert HubId.match(word) == HubId(repo, revision, word != repo + at)
    assert HubId.match(f"./{repo}") is HubId.match(f"../{name}") is None
