import io
import json
import pickle
import signal
import subprocess
import sys
import tarfile
import zipfile
from collections import Counter
from functools import cache

import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import BIN, capture, encode, run, scene, triplet, until
from unglass.core.errors import UnglassError
from unglass.dataset import made
from unglass.dataset.audit import audit_dataset
from unglass.dataset.build import build_dataset
from unglass.dataset.export import export_dataset
from unglass.dataset.hub.push import push_dataset
from unglass.dataset.resolve import resolve
from unglass.synth.blend import synth_blend
from unglass.synth.blends import Blends
from unglass.synth.recipes.mix import RECIPES


@cache
def jpeg(seed):
    return encode(scene(seed, (96, 72)))


def lay(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def tar(path, files, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def pixels(blends, count=12):
    return [blends[index].blended.tobytes() for index in range(count)]


def used(blends, count=200):
    """Return each split's file names, by role."""
    names = {}
    for blend in map(blends.__getitem__, range(count)):
        for role, photo in blend.synthesis["photos"].items():
            names.setdefault((blend.split, role), set()).add(photo["name"].rpartition("/")[2])
    return names


FILES = {f"{seed}.jpg": jpeg(seed) for seed in range(40)}


@pytest.fixture
def photos(tmp_path):
    return lay(tmp_path / "photos", FILES)


def test_the_command_runs_on_built_in_photos(workspace, load):
    done = run(
        "synth",
        "blend",
        "--name",
        "b",
        "--count",
        20,
        "--size",
        64,
        "--json",
        "--workspace",
        workspace.root,
    )
    result = json.loads(done.stdout)
    assert (result["count"], result["splits"]) == (20, {"train": 16, "validation": 2, "test": 2})
    row = load(result["path"])["test"][0]
    assert (row["blended"].size, row["reflection_kind"], row["glass_mask"]) == (
        (64, 64),
        "layer",
        None,
    )
    card = (workspace.dataset("b") / "README.md").read_text()
    assert "are synthetic" in card
    assert "## Audit" not in card
    assert result["sheet"].rpartition("/")[2] in card


def test_a_stored_sample_is_the_sampler_s_and_can_be_made_again(workspace, photos, tmp_path):
    mix = ",".join(RECIPES)
    synth_blend("b", photos, count=30, size=72, recipe=mix, seed=5, workspace=workspace, workers=3)
    blends = Blends(photos, mix, 72, 5, workers=1)
    samples = resolve("b", workspace=workspace).samples
    assert {sample.metadata.subset for sample in samples} == set(RECIPES)
    for index, sample in enumerate(samples):
        stored = [photo.pixels() for photo in sample.photos().values()]
        blend, notes = blends[index], json.loads(sample.metadata.synthesis)
        assert np.array_equal(stored, [blend.blended, blend.reflection, blend.transmission])
        assert (sample.id, sample.split) == (f"b-{index:07}", blend.split)
        assert str(tmp_path) not in sample.metadata.synthesis
        sources = []
        for photo in notes["photos"].values():
            x, y, side = photo["crop_px"]
            whole = datasets.Image().decode_example(
                {"path": str(tmp_path / photo["name"]), "bytes": None}
            )
            crop = np.asarray(whole)[y : y + side, x : x + side]
            sources.append(crop[:, ::-1].copy() if photo["flipped"] else crop.copy())
        assert np.array_equal(RECIPES[notes["recipe"]].render(*sources, **notes["params"]), stored)


def test_the_same_photos_give_the_same_blends_in_any_wrapping(workspace, photos, tmp_path, hub):
    renamed = {f"deep/ü {name}".replace(".jpg", ".JPG"): data for name, data in FILES.items()}
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        for name, data in renamed.items():
            archive.writestr(name, data)
    table = datasets.Dataset.from_dict(
        {"mask": [{"bytes": jpeg(99)}] * 40, "image": [{"bytes": d} for d in FILES.values()]},
        datasets.Features({"mask": datasets.Image(), "image": datasets.Image()}),
    )
    table.to_parquet(buffer := io.BytesIO(), batch_size=7)
    hub.write("bo/table", {"data/train-00000.parquet": buffer.getvalue()})
    hub.write("bo/files", renamed)
    hub.write("bo/web", {"0.tar": tar(tmp_path / "web.tar", FILES).read_bytes()})
    expected = pixels(Blends(photos, size=32))
    assert expected != pixels(Blends(photos, size=32, seed=1))
    for places in [
        tmp_path / "p.zip",
        tar(tmp_path / "p.tar", renamed),
        tar(tmp_path / "p.tgz", renamed, "w:gz"),
        sorted(photos.iterdir()),
        [photos, tmp_path / "p.zip"],
        "bo/table",
        "bo/files",
        "bo/web",
    ]:
        blends = Blends(places, size=32, workspace=workspace)
        assert pixels(pickle.loads(pickle.dumps(blends))) == expected


@given(st.integers(2, 40), st.sampled_from(["80/10/10", "34/33/33", "0/50/50", "test"]))
def test_no_photo_is_in_two_splits(tmp_path_factory, count, splits):
    files = dict(list(FILES.items())[:count])
    folder = lay(tmp_path_factory.mktemp("p"), files | {f"copy/{n}": d for n, d in files.items()})
    blends = Blends(folder, "linear", 16, splits=splits, workers=1)
    digests = [digest for split in blends.splits for digest in blends.digests(split)]
    assert len(digests) == len(set(digests)) == count
    assert len(blends.splits) == min(len(blends.shares), count // 2)
    for blend in map(blends.__getitem__, range(10)):
        pair = {photo["digest"] for photo in blend.synthesis["photos"].values()}
        assert len(pair & set(blends.digests(blend.split))) == 2


def test_every_photo_has_its_turn_and_a_mix_its_weights(photos):
    blends = Blends(photos, "linear=3,ceilnet=1", 16, splits="train")
    drawn = [blends[index] for index in range(400)]
    assert len({blend.scene for blend in drawn[:40]}) == 40
    assert Counter(b.synthesis["recipe"] for b in drawn)["linear"] == pytest.approx(300, abs=25)


def test_a_devkit_is_read_by_its_lists(tmp_path, workspace):
    def listing(*numbers):
        return "".join(f"{number}\r\n" for number in range(*numbers)).encode()

    files = {f"JPEGImages/{name}": data for name, data in FILES.items()}
    files |= {"SegmentationClass/0.png": jpeg(50), "ImageSets/Main/trainval.txt": listing(30)}
    files |= {"ImageSets/Main/train.txt": listing(10), "ImageSets/Main/val.txt": listing(10, 30)}
    kit = tar(tmp_path / "VOC.tar", {f"VOCdevkit/VOC2012/{n}": data for n, data in files.items()})
    names = used(Blends(kit, "linear", 16))
    assert names["train", "transmission"] == {f"{number}.jpg" for number in range(10)}
    held_out = names["validation", "reflection"] | names["test", "reflection"]
    assert held_out == {f"{number}.jpg" for number in range(10, 30)}

    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbf35.png\n\n a\\36.jpg \n37  1\n38 -1\n99")
    blends = Blends(kit, "linear", 16, names=tmp_path / "list.txt")
    names = used(blends, 10)
    assert [(item.id, item.reason) for item in blends.skipped] == [("99", "absent")]
    assert set.union(*names.values()) == {"35.jpg", "36.jpg", "37.jpg"}


def test_zhang_s_pools_keep_their_roles(tmp_path):
    files = {f"synthetic/transmission_layer/t{n}.jpg": jpeg(n) for n in range(8)}
    files |= {f"synthetic/reflection_layer/r{n}.jpg": jpeg(10 + n) for n in range(5)}
    files |= {"real/transmission_layer/x.jpg": jpeg(20), "real/blended/x.jpg": jpeg(21)}
    names = used(Blends(lay(tmp_path / "flickr", files), "linear", 16))
    assert len(names) == 6
    for (_, role), files in names.items():
        assert {name[0] for name in files} == {role[0]}


def test_bad_photos_are_skipped_and_counted(workspace, photos):
    png = encode(scene(77), "PNG")
    bad = {
        "half.zip": b"PK",
        "empty.jpg": b"",
        "cut.jpg": jpeg(60)[:900],
        "tiny.png": encode(scene(1, (40, 40))),
    }
    lay(photos, bad | {"within.png": png[:200] + bytes(500) + png[700:], "notes.txt": b"x"})
    done = run(
        "synth",
        "blend",
        photos,
        "--name",
        "b",
        "--size",
        16,
        "--json",
        "--workspace",
        workspace.root,
    )
    result = json.loads(done.stdout)
    assert (result["count"], result["photos"]) == (100, 40)
    assert Counter(item["reason"] for item in result["skipped"]) == {"unreadable": 4, "tiny": 1}
    assert "Left out 1 (too small to blend):\n  photos/tiny.png is only 40×40 px." in done.stderr


def test_bad_input_is_refused_with_its_cause(workspace, tmp_path):
    cut = tar(tmp_path / "cut.tar.gz", FILES, "w:gz")
    cut.write_bytes(cut.read_bytes()[:20_000])
    flipped = bytearray(tar(tmp_path / "bit.tgz", FILES, "w:gz").read_bytes())
    flipped[-6] ^= 1
    (tmp_path / "bit.tgz").write_bytes(flipped)
    black = {f"{n}.png": encode(np.full((64, 64, 3), n, np.uint8), "PNG") for n in range(2)}
    capture(workspace, triplet(0))
    build_dataset("nrd", workspace=workspace)
    for arguments, options, cause in [
        (("b", tmp_path / "absent"), {}, "no file or folder"),
        (("b", lay(tmp_path / "texts", {"a.txt": b""})), {}, "holds no photos"),
        (("b", lay(tmp_path / "one", {"a.jpg": jpeg(0), "b.jpg": jpeg(0)})), {}, "two different"),
        (("b", cut), {}, "cut short"),
        (("b", tmp_path / "bit.tgz"), {}, "bit.tgz is cut short or damaged"),
        (("b", lay(tmp_path / "black", black)), {"recipe": "zhang", "size": 16}, "too dark"),
        (("b",), {"size": 100_000}, "The size goes from"),
        (("b",), {"count": 10**9}, "Ask for 1 to"),
        (("nrd",), {}, "Choose another name"),
    ]:
        with pytest.raises(UnglassError, match=cause):
            synth_blend(*arguments, workspace=workspace, **options)
    assert workspace.dataset_names() == ["nrd"]


def test_a_larger_count_reuses_shards_and_a_changed_photo_does_not(workspace, photos, monkeypatch):
    monkeypatch.setattr(made, "_BLOCK_BYTES", 10 * 5 * 16**2)
    options = {"size": 16, "workspace": workspace}
    assert synth_blend("b", photos, count=25, **options).shards_written == 7
    grown = synth_blend("b", photos, count=40, **options)
    assert (grown.shards_reused, grown.shards_written) == (6, 6)
    (photos / "0.jpg").write_bytes(jpeg(90))
    assert synth_blend("b", photos, count=40, **options).shards_reused == 0
    assert len(list(workspace.dataset("b").rglob("*.parquet"))) == 12


def test_a_killed_run_goes_on(workspace, photos):
    words = ["blend", photos, "--name", "b", "--count", "1500", "--size", "16", "--workers", "1"]
    words += ["--workspace", workspace.root, "--splits", "10/10/80", "--json"]
    with subprocess.Popen([BIN / "synth", *words]) as process:
        until(lambda: list(workspace.dataset("b").glob("default/train-*.parquet")))
        process.send_signal(signal.SIGKILL)
    assert workspace.dataset_names() == []
    assert json.loads(run("synth", *words).stdout)["shards_reused"] >= 1
    assert len(resolve("b", workspace=workspace).samples) == 1500
    assert not list(workspace.dataset("b").rglob("*.partial"))


def test_a_killed_copy_of_an_archive_is_cleared_away(workspace, tmp_path):
    lay(workspace.cache / "photos", {".0.tar.0.partial": b"half"})
    Blends(tar(tmp_path / "a.tgz", FILES, "w:gz"), workspace=workspace)
    assert not list(workspace.cache.rglob("*.partial"))


def test_a_build_that_takes_the_name_meanwhile_is_kept(workspace, photos, monkeypatch):
    capture(workspace, triplet(0))
    monkeypatch.setattr(
        "unglass.synth.blend.require_cluster", lambda _: build_dataset("b", workspace=workspace)
    )
    with pytest.raises(UnglassError, match="Choose another name"):
        synth_blend("b", photos, size=16, workspace=workspace)


def test_it_can_be_pushed_and_exported(workspace, photos, hub, tmp_path):
    synth_blend("b", photos, count=10, size=32, workspace=workspace)
    push_dataset("b", workspace=workspace)
    export_dataset("ada/b", "berkeley", tmp_path / "out", workspace=workspace)
    stored, exported = (resolve(d, workspace=workspace).samples for d in ("b", tmp_path / "out"))
    assert {(s.id, s.split, s.version, s.metadata) for s in exported} == {
        (s.id, s.split, s.version, s.metadata) for s in stored
    }


def test_a_folder_of_all_sorts_gives_each_clean_shot_once(tmp_path):
    files = {"a/1.JPG": jpeg(0), "a/1.png": jpeg(1), "old/JPEGImages/2.jpg": jpeg(2)}
    files |= {"old/Masks/2.png": jpeg(3), "p/blended/3.jpg": jpeg(4), "4.jpg": jpeg(5)}
    files |= {"p/transmission_layer/3.jpg": jpeg(6), "p/reflection_layer/3.jpg": jpeg(7)}
    blends = Blends(tar(tmp_path / "x.tar", {f"home/al/{n}": d for n, d in files.items()}))
    assert {p.name: p.picture.read() for p in blends.photos} == {
        f"x/{name}": jpeg(seed)
        for name, seed in [("1.JPG", 0), ("2.jpg", 2), ("3.jpg", 6), ("4.jpg", 5)]
    }
    assert [item.reason for item in blends.skipped] == ["twin"]


def test_it_is_not_made_from_itself_and_passes_the_audit(photos, monkeypatch):
    monkeypatch.chdir(photos)
    made = [synth_blend("photos", ".", count=20, size=128) for _ in range(2)]
    assert [(m.photos, m.shards_written) for m in made] == [(40, 3), (40, 0)]
    monkeypatch.chdir(photos.parent)
    for _ in range(2):
        assert synth_blend("photos", "photos", count=1, size=16).photos == 40
    assert all(sample.report.ok for sample in audit_dataset(photos / made[0].path).samples)


def test_the_sampler_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; from unglass.synth.blends import Blends; "
    code += "print(Blends(size=48).draw(3).blended.shape)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(48, 48, 3)\n"
