import hashlib
import io
import json
import pickle
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from huggingface_hub import constants
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

import kit
from kit import DATA, capture, needs_data, photo, run, scene, through_glass, triplet
from unglass.capture import protocol
from unglass.capture.desk import Desk
from unglass.core.errors import UnglassError
from unglass.core.image import Photo
from unglass.core.words import Role
from unglass.dataset import shards
from unglass.dataset.build import build_dataset
from unglass.dataset.card import Card
from unglass.dataset.hub import client
from unglass.dataset.hub.pull import pull_dataset
from unglass.dataset.hub.push import push_dataset
from unglass.dataset.resolve import resolve
from unglass.dataset.workspace import Workspace

REPO = "ada/nrd"
PUBLIC = {"public": True, "license": "mit", "look_for_faces": False}
LOAD = """
import pickle, sys
sys.modules.update(unglass=None, pillow_heif=None)
import datasets, numpy
datasets.config.USE_PARQUET_EXPORT = False
def plain(row):
    return row | {r: numpy.asarray(row[r]) for r in ("blended", "reflection", "transmission")}
loaded = [datasets.load_dataset(*sys.argv[1:], streaming=way)["test"] for way in (False, True)]
pickle.dump([list(map(plain, rows)) for rows in loaded], sys.stdout.buffer)
"""


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_SAMPLES", 2)
    monkeypatch.setattr(time, "sleep", lambda _: None)


def grow(workspace, *seeds):
    capture(workspace, *map(triplet, seeds))
    return build(workspace)


def build(workspace):
    return build_dataset("nrd", workspace=workspace, splits="test").path


def withdraw(workspace, index):
    desk = Desk(workspace)
    desk.change([chosen := desk.at(None)[index]], protocol.discard)
    build(workspace)
    return chosen.id


def on_disk(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def published(hub, revision=None):
    return {p: data for p, data in hub.files(REPO, revision).items() if p != ".gitattributes"}


def load_without_unglass(*arguments):
    return pickle.loads(subprocess.check_output([sys.executable, "-c", LOAD, *arguments]))


def test_build_and_push_are_all_it_takes(hub, workspace, monkeypatch):
    monkeypatch.setenv("UNGLASS_WORKSPACE", str(workspace.root))
    ids = [t.id for t in capture(workspace, triplet(0), triplet(1)).shot]
    assert run("dataset", "build", "nrd", "--splits=test").returncode == 0
    built = on_disk(folder := workspace.dataset("nrd"))

    dry = run("dataset", "push", "--dry-run")
    assert "To ada/nrd (private): 2 samples; 2 new, 0 removed." in dry.stderr
    assert (dry.returncode, hub.repos, on_disk(folder)) == (0, {}, built)

    (folder / "notes.txt").write_text("private")
    pushed = run("dataset", "push", "--json", "--tag", "v1")
    result, repo = json.loads(pushed.stdout), hub.repos[REPO]
    (folder / "notes.txt").unlink()
    assert published(hub) == on_disk(folder)
    assert result["upload_bytes"] == sum(map(len, on_disk(folder).values()))
    assert (repo.private, len(repo.commits), repo.tags) == (True, 2, {"v1": result["commit"]})
    assert b'load_dataset("ada/nrd")' in published(hub)["README.md"]
    assert b"@misc{ada-nrd," in published(hub)["README.md"]
    for rows in load_without_unglass(REPO, "full"):
        assert [row["id"] for row in rows] == ids
        assert (rows[1]["reflection"] == photo(triplet(1)[1]).pixels()).all()

    everything = b"".join(on_disk(workspace.root.parent).values())
    assert b"hf_ada" not in everything + (pushed.stdout + pushed.stderr).encode()


def test_a_push_by_xet(hub, workspace, monkeypatch):
    pytest.importorskip("hf_xet")
    folder = grow(workspace, 0)
    monkeypatch.delenv("HF_HUB_DISABLE_XET")
    hub.faults["xet_block"] = [503, "drop"]
    assert run("dataset", "push", "--workspace", workspace.root).returncode == 0
    repo = hub.repos[REPO]
    sums = {path: hashlib.sha256(data).hexdigest() for path, data in on_disk(folder).items()}
    assert repo.commits[repo.head].items() > sums.items()
    assert (hub.received["upload"], hub.faults["xet_block"]) == (0, [])


@needs_data
def test_sir2_comes_back_from_the_hub_as_it_went(hub, workspace, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_SAMPLES", 32)
    [wild] = DATA.glob("sir2/[Ww]ild*")
    built = resolve(build_dataset("nrd", [wild], workspace=workspace).path).samples
    sources = {sample.id: sample for sample in resolve(wild).samples}
    push_dataset(workspace=workspace)
    for rows in load_without_unglass(REPO):
        assert len(rows) == 101
        for row, sample in zip(rows, built, strict=True):
            for role, picture in sources[row["id"]].pictures.items():
                assert (row[role] == np.asarray(Image.open(picture.origin))).all()
            assert (row["scene"], row["shift_px"]) == (sample.scene, sample.report.shift_px)
            assert (row["reflection_kind"], row["subset"]) == ("black", "wild")


def test_a_later_push_sends_what_changed_and_spares_other_files(hub, workspace):
    folder = grow(workspace, *range(6))
    first = push_dataset(workspace=workspace, tag="v1")
    before, foreign = published(hub), {"paper.pdf": b"pdf", f"extra/x-{'0' * 20}.parquet": b"x"}
    hub.write(REPO, foreign)
    grow(workspace, 6)
    withdraw(workspace, 0)
    hub.received.clear()
    plan = push_dataset(workspace=workspace)
    assert published(hub) == on_disk(folder) | foreign
    assert (plan.count, plan.added, plan.removed) == (6, 1, 1)
    new = {path: data for path, data in on_disk(folder).items() if path not in before}
    assert hub.received["upload"] == sum(map(len, new.values())) < first.upload_bytes
    assert len(resolve(f"{REPO}@v1").samples) == 6
    assert published(hub, first.commit) == before

    assert push_dataset(workspace=workspace, tag="v2").commit == plan.commit
    assert hub.repos[REPO].tags == {"v1": first.commit, "v2": plan.commit}
    with pytest.raises(UnglassError, match="has a tag v1"):
        push_dataset(workspace=workspace, tag="v1")


@pytest.mark.parametrize(("route", "after"), [("upload", 3), ("commit", 0), ("tag", 0)])
def test_a_killed_push_leaves_a_whole_version_and_resumes(hub, workspace, route, after):
    folder = grow(workspace, 0)
    push_dataset(workspace=workspace)
    old = published(hub)
    grow(workspace, *range(1, 6))

    def kill():
        process.kill()
        return "drop"

    hub.faults[route] = [None] * after + [kill]
    words = ["push", "--tag=v1", "--workspace", workspace.root]
    process = subprocess.Popen([kit.BIN / "dataset", *words])
    assert process.wait() == -9
    assert published(hub) == (on_disk(folder) if route == "tag" else old)

    # By name, not by bytes: the killed process's last upload may still be on its way in.
    arrived = {path.name for path in hub.folder.iterdir()}
    assert arrived & {name for kind, name in hub.requests if kind == "upload"}
    hub.requests.clear()
    commit = push_dataset(workspace=workspace, tag="v1").commit
    assert not arrived & {name for kind, name in hub.requests if kind == "upload"}
    assert published(hub) == on_disk(folder)
    assert (len(hub.repos[REPO].commits), hub.repos[REPO].tags) == (3, {"v1": commit})


def test_a_commit_whose_answer_was_lost_is_known_as_ours(hub, workspace, monkeypatch):
    monkeypatch.setattr(client, "WAITS_S", ())
    grow(workspace, 0)
    hub.faults["commit"] = ["mute"]
    with pytest.raises(UnglassError, match="connection"):
        push_dataset(workspace=workspace)
    folder = grow(workspace, 1)
    assert push_dataset(workspace=workspace).added == 1
    assert published(hub) == on_disk(folder)


@pytest.mark.parametrize("when", ["before", "during"])
def test_another_s_data_is_never_overwritten(hub, workspace, tmp_path, when):
    grow(workspace, 0)
    push_dataset(workspace=workspace)
    theirs = on_disk(grow(Workspace(tmp_path / "other"), 5))
    folder = grow(workspace, 1)

    def commit():
        hub.write(REPO, dict.fromkeys(published(hub)) | theirs)

    commit() if when == "before" else hub.faults["commit"].append(commit)
    with pytest.raises(UnglassError, match="nothing was overwritten") as refusal:
        push_dataset(workspace=workspace)
    assert published(hub) == theirs
    head = hub.repos[REPO].head[:7]
    assert f"--replace {head}" in str(refusal.value)
    with pytest.raises(UnglassError, match="nothing was overwritten"):
        push_dataset(workspace=workspace, replace_commit="0123456")
    push_dataset(workspace=workspace, replace_commit=head)
    assert published(hub) == on_disk(folder)


def test_what_was_written_on_the_hub_joins_the_card(hub, workspace):
    card = grow(workspace, 0) / "README.md"
    hub.write(REPO, {"README.md": b"---\nlicense: cc0-1.0\n---\n"})  # as the website makes it
    hub.repos[REPO].private = True
    push_dataset(workspace=workspace)

    def edit(text):
        hub.write(REPO, {"README.md": published(hub)["README.md"] + text})

    hub.faults["commit"] = [lambda: edit(b"\nThanks to Bob.\n")]
    card.write_text(card.read_text().replace("# nrd", "# Our NRD"))
    grow(workspace, 1)
    push_dataset(workspace=workspace)
    grow(workspace, 2)
    push_dataset(workspace=workspace)
    kept = Card.parse(published(hub)["README.md"], REPO)
    assert (kept.header["license"], kept.above) == ("cc0-1.0", "# Our NRD")
    assert (kept.below, kept.summary.splits["test"].count) == ("Thanks to Bob.", 3)

    edit(b"And to Eve.\n")
    card.write_text(card.read_text() + "And to Tom.\n")
    with pytest.raises(UnglassError, match="changed both here and in ada/nrd"):
        push_dataset(workspace=workspace)


@pytest.mark.parametrize("change", ["a shard deleted", "another maker's card"])
def test_other_changes_to_the_data_stop_a_push(hub, workspace, change):
    grow(workspace, 0)
    plan = push_dataset(workspace=workspace)
    foreign = {"README.md": b"---\nconfigs: [{config_name: default}]\n---\n"}
    head = hub.write(REPO, {plan.upload[0]: None} if "shard" in change else foreign)
    with pytest.raises(UnglassError, match="nothing was overwritten"):
        push_dataset(workspace=workspace)
    assert hub.repos[REPO].head == head


def test_a_pulled_copy_may_change_the_card_but_deletes_nothing(hub, workspace, tmp_path):
    grow(workspace, 0)
    push_dataset(workspace=workspace, repo="lab/nrd", tag="v1")
    grow(workspace, 1)
    push_dataset(workspace=workspace, repo="lab/nrd")
    other, data = Workspace(tmp_path / "other"), hub.files("lab/nrd").keys()
    for home, id, config in [
        (workspace, "", "default"),
        (other, "", "full"),
        (other, "@v1", "all"),
    ]:
        pull_dataset(f"lab/nrd{id}", workspace=home, config=config)
        with pytest.raises(UnglassError, match="would delete the rest"):
            push_dataset("nrd", workspace=home, repo="lab/nrd")
    pull_dataset("lab/nrd", workspace=other, config="all")
    assert push_dataset("nrd", workspace=other, repo="lab/nrd", license="MIT").upload == []
    assert b"The licence is mit." in hub.files("lab/nrd")["README.md"]

    grow(other, 5)
    with pytest.raises(UnglassError, match="nothing was overwritten"):
        push_dataset(workspace=other, repo="lab/nrd")
    assert hub.files("lab/nrd").keys() == data
    options = {"replace_commit": hub.repos["lab/nrd"].head, "approve": lambda _: False}
    plan = push_dataset(workspace=other, repo="lab/nrd", **options)
    assert (plan.added, plan.removed) == (1, 2)

    grow(workspace, 2)
    assert push_dataset(workspace=workspace, repo="lab/nrd").added == 1


def test_a_copy_of_another_s_dataset_credits_it(hub, workspace, tmp_path):
    grow(workspace, 0)
    push_dataset(workspace=workspace, repo="lab/nrd")
    pull_dataset("lab/nrd", workspace=(other := Workspace(tmp_path / "other")))
    assert push_dataset("nrd", workspace=other).last_repo == "lab/nrd"
    push_dataset("nrd", workspace=other)
    assert b"This is a copy of **lab/nrd**" in published(hub)["README.md"]
    assert b"@misc" not in published(hub)["README.md"]


@pytest.mark.parametrize(("old", "new"), [("configs:", "no:"), ("---\n", "Hello\n---\n")])
def test_a_card_that_lost_its_shards_is_not_pushed(hub, workspace, old, new):
    card = grow(workspace, 0) / "README.md"
    card.write_text(card.read_text().replace(old, new, 1))
    with pytest.raises(UnglassError, match=r"lists no shards|first line"):
        push_dataset(workspace=workspace)


ROUTES = ("whoami", "info", "validate", "create", "tree", "preupload", "batch", "upload", "commit")


@pytest.mark.parametrize("fault", [429, 500, 503, "drop", "mute", "cut"])
def test_passing_trouble_at_every_step_is_outlasted(hub, workspace, fault, capsys):
    folder = grow(workspace, 0)
    for route in (*ROUTES, "tag"):
        hub.faults[route] = [fault, fault] if route != "commit" else [fault]
    hub.faults["create"].pop()
    push_dataset(workspace=workspace, tag="v1")
    assert not any(hub.faults.values())
    assert published(hub) == on_disk(folder)
    assert len(hub.repos[REPO].commits) == 2
    assert "Trying again" in capsys.readouterr().err


@pytest.mark.parametrize("route", ROUTES)
def test_lasting_trouble_gets_one_message(hub, workspace, route):
    grow(workspace, 0)
    for fault, message in ((429, "limits how often"), (502, "in trouble"), ("drop", "connection")):
        hub.faults[route] = [fault] * 500
        with pytest.raises(UnglassError, match=f"{message}.* Run the same command later"):
            push_dataset(workspace=workspace)


def test_a_silent_connection_is_given_up(hub, workspace, monkeypatch):
    monkeypatch.setattr(client, "SILENCE_S", 0.5)
    grow(workspace, 0)
    released = threading.Event()
    hub.faults["whoami"] = [lambda: released.wait(60) and "drop"]
    started = time.monotonic()
    assert push_dataset(workspace=workspace).commit
    assert time.monotonic() - started < 50
    released.set()


def test_a_hub_that_is_not_there(hub, workspace, monkeypatch):
    grow(workspace, 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(UnglassError, match="The connection to http"):
            push_dataset(workspace=workspace)


@pytest.mark.parametrize(
    ("token", "arguments", "message"),
    [
        ("", [], "not logged in"),
        ("hf_adareads", [], "may only read"),
        ("hf_adaforged", [], "does not know this token"),
        ("hf_ada\x01é", [], "characters that no token has"),
        ("hf_adawrites", ["--repo", "bob/nrd"], "no right to do that to bob/nrd"),
        ("hf_adawrites", ["--repo", "a/b/c"], "is no Hub id"),
        ("hf_adawrites", ["--public"], "needs a licence"),
        ("hf_adawrites", ["--license", "mine"], '"license" must be one of'),
        ("hf_adawrites", ["--tag", "v 1"], "cannot name a tag"),
        ("hf_adawrites", ["other"], "no dataset named 'other'"),
    ],
)
def test_refusals_are_clear_and_early(hub, workspace, monkeypatch, token, arguments, message):
    grow(workspace, 0)
    monkeypatch.setenv("HF_TOKEN", token)
    result = run("dataset", "push", "--workspace", workspace.root, *arguments)
    assert (result.returncode, result.stdout, result.stderr.count("Error: ")) == (2, "", 1)
    assert message in result.stderr.splitlines()[-1]
    assert "hf_ada" not in result.stderr
    assert not hub.repos


def test_a_token_that_the_hub_repeats_is_not_printed(hub, workspace):
    grow(workspace, 0)
    hub.faults["commit"] = [403]
    with pytest.raises(UnglassError, match=r"\(Refused for …\)"):
        push_dataset(workspace=workspace)


def test_a_public_repository_takes_only_a_public_push(hub, workspace):
    grow(workspace, 0)
    push_dataset(workspace=workspace, **PUBLIC)
    assert not hub.repos[REPO].private
    grow(workspace, 1)
    with pytest.raises(UnglassError, match=r"is public\. Pass --public"):
        push_dataset(workspace=workspace)
    assert push_dataset(workspace=workspace, public=True, look_for_faces=False).commit


def test_new_faces_are_listed_before_they_are_public(hub, workspace):
    def with_face(seed):
        shots = through_glass(scene(seed, (400, 400)), kit.photograph(size=(400, 400)), 0.1)
        return capture(workspace, shots).triplet.id

    first = with_face(0)
    build(workspace)
    assert push_dataset(workspace=workspace).faces.samples == {}
    words = "push", "--workspace", workspace.root, "--public", "--license=mit"
    refused = run("dataset", *words)
    assert (refused.returncode, hub.repos[REPO].private) == (2, True)
    assert f"1: {first} (" in refused.stderr
    assert run("dataset", *words, "--yes").returncode == 0
    assert not hub.repos[REPO].private

    second = with_face(1)
    build_dataset("nrd", workspace=workspace, splits="test", max_size=32)  # `full` still shows it.
    plan = push_dataset(workspace=workspace, public=True)
    assert (list(plan.faces.samples), plan.commit) == ([second], None)
    assert Role.REFLECTION in plan.faces.samples[second]
    assert Image.open(plan.faces.sheets[0]).format == "JPEG"


def test_a_withdrawn_sample_stays_out_of_a_history_that_goes_public(hub, workspace):
    grow(workspace, 0)
    push_dataset(workspace=workspace)
    kept = push_dataset(workspace=workspace, tag="v1").commit
    grow(workspace, 1)
    push_dataset(workspace=workspace)
    id = withdraw(workspace, 1)
    grow(workspace, 2)

    plan = push_dataset(workspace=workspace, **PUBLIC)
    assert (plan.withdrawn, plan.commit, hub.repos[REPO].private) == ([id], None, True)
    assert push_dataset(workspace=workspace, **PUBLIC, erase_withdrawn=True).commit
    assert not hub.repos[REPO].private
    assert not any(id.encode() in path.read_bytes() for path in hub.folder.iterdir())
    assert len(resolve(f"{REPO}@{kept}").samples) == 1
    assert len(resolve(REPO).samples) == 2


def test_all_else_that_would_go_public_is_listed(hub, workspace):
    id = capture(workspace, triplet(0), location="12 Elm Street").triplet.id
    build(workspace)
    push_dataset(workspace=workspace)
    foreign = {"consent.csv": b"names", f"extra/x-{'0' * 20}.parquet": b"x"}
    hub.write(REPO, foreign | {"raw/a.jpg": b"position"})
    hub.write(REPO, {"raw/a.jpg": None})
    desk = Desk(workspace)
    desk.change(desk.at(None), lambda triplet: protocol.correct(triplet, "Home", None, None))
    build(workspace)
    plan = push_dataset(workspace=workspace, **PUBLIC, erase_withdrawn=True)
    assert (plan.others, plan.withdrawn, plan.commit) == ([*foreign, "raw/a.jpg"], [id], None)

    push_dataset(workspace=workspace, erase_withdrawn=True)
    assert published(hub) == on_disk(workspace.dataset("nrd")) | foreign
    stored = [path.read_bytes() for path in hub.folder.iterdir()]
    assert not any(data.startswith(b"PAR1") and b"Elm" in data for data in stored)


def test_erasing_spares_a_live_shard_under_an_old_name(hub, workspace):
    folder = grow(workspace, 0)
    push_dataset(workspace=workspace)
    shutil.rmtree(workspace.datasets)  # Another workspace knows none of the old shards.
    build_dataset("nrd", workspace=workspace, splits="train")
    push_dataset(workspace=workspace, replace_commit=hub.repos[REPO].head, erase_withdrawn=True)
    assert published(hub) == on_disk(folder)


def test_no_published_byte_tells_a_position_or_a_serial_number(hub, workspace):
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (47.0, 22.0, 36.91), GPS.GPSLatitudeRef: "N"}
    exif[IFD.Exif] = {Base.BodySerialNumber: "SN90817263", Base.LensSerialNumber: "LN55443322"}
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/" exif:GPSLatitude="47,22.6152N"/>'
    secrets = [b"SN90817263", b"LN55443322", b"47,22.6152", b"GPSLatitude"]
    secrets += [struct.pack(f"{order}4I", 47, 1, 22, 1) for order in "<>"]
    for seed, format in enumerate(("JPEG", "PNG", "HEIF", "WEBP", "TIFF")):
        name = f"a.{format.lower()}".replace("heif", "heic")
        shots = [photo(i, name, format=format, exif=exif, xmp=xmp) for i in triplet(seed)]
        assert all(b"SN90817263" in shot.data for shot in shots)
        capture(workspace, shots)
    sources = [workspace.captures]
    if DATA.is_dir():
        (folder := workspace.root / "real" / "blended").mkdir(parents=True)
        for name in ("gps_DSCN0010.jpg", "iphone13pro.heic", "iphone13mini_gainmap_p3.jpg"):
            real = Photo.open(DATA / "ordinary-files" / name)
            (folder / name).write_bytes(real.data)
            tags = Image.open(io.BytesIO(real.data)).getexif()
            if position := tags.get_ifd(IFD.GPSInfo).get(GPS.GPSLatitude):
                parts = [part for n in position for part in (n.numerator, n.denominator)]
                secrets += [struct.pack(f"{order}6I", *parts) for order in "<>"]
                assert secrets[-1] in real.data or secrets[-2] in real.data
        sources.append(folder.parent)
    assert build_dataset("nrd", sources, workspace=workspace, keep_flagged=True).count >= 5
    push_dataset(workspace=workspace)
    everything = b"".join(path.read_bytes() for path in hub.folder.iterdir())
    assert [s for s in (*secrets, bytes(workspace.root)) if s in everything] == []
