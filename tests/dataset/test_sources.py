import json
import shutil
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base

from kit import DATA, capture, encode, moved, needs_data, photo, run, triplet
from unglass.core.colour import DISPLAY_P3
from unglass.core.errors import UnglassError
from unglass.core.words import Role
from unglass.dataset.build import build_dataset
from unglass.dataset.export import export_dataset
from unglass.dataset.ids import unique_ids
from unglass.dataset.info import dataset_info
from unglass.dataset.layouts import LAYOUTS
from unglass.dataset.resolve import resolve


def make(root, files):
    """Write each file; given only names, each holds its own name."""
    for name, data in (
        files.items() if isinstance(files, dict) else ((n, n.encode()) for n in files)
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def pairs(root, count=2, folder=""):
    shots = {n: triplet(n) for n in range(count)}
    make(root, {f"{folder}blended/{n}.jpg": encode(s[0]) for n, s in shots.items()})
    return make(
        root, {f"{folder}transmission_layer/{n}.png": encode(s[2], "PNG") for n, s in shots.items()}
    )


def contents(source):
    return {s.id: [p.read().decode() for p in s.pictures.values()] for s in source.samples}


def pixels(source):
    return {s.id: {r: p.pixels().tobytes() for r, p in s.photos().items()} for s in source.samples}


KEPT_AS = {
    "nrd": (["nccu_i/圖 1.JPG", "NCCU_R/圖 1.jpeg", "Nccu_T/圖 1.png"], "set-圖_1", None, "mirror"),
    "berkeley": (
        ["Train/Blended/A.png", "Train/transmission layer/a.jpg"],
        "set-Train-A",
        "train",
        None,
    ),
    "openrr": (
        ["val_100/blended/1.jpg", "val_100/transmission_layer/1.jpg"],
        "set-val_100-1",
        "validation",
        None,
    ),
    "sir2": (["7s/M.jpg", "7s/r.jpg", "7s/g.png"], "set-7s", None, "black"),
    "postcard": (
        ["3/hb-3-m-32rs1.jpg", "3/hb-3-r-32.jpg", "3/hb-5-g-32.png"],
        "set-3",
        None,
        "black",
    ),
    "ceilnet": (["a-1-input.png", "a-1-label2.png", "a-1-label1.png"], "set-a-1", None, "layer"),
    "no truth": (["q-input.jpg"], "set-q", None, None),
    "wrapped": (["x/blended/1.png", "x/transmission_layer/1.png"], "x-1", None, None),
    "accents": (
        ["blended/cafe\u0301.png", "transmission_layer/caf\u00e9.png"],
        "set-café",
        None,
        None,
    ),
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("case", KEPT_AS)
def test_layouts_as_people_keep_them(tmp_path, case, zipped):
    names, id, split, kind = KEPT_AS[case]
    litter = [".DS_Store", "Thumbs.db", "README.txt", f"__MACOSX/{names[0]}", "blended/._1.png"]
    root = make(tmp_path / "set", names + litter)
    source = resolve(shutil.make_archive(root, "zip", root) if zipped else root)
    [sample] = source.samples
    assert contents(source) == {id: names}
    assert (sample.split, sample.metadata.reflection_kind) == (split, kind)
    assert (source.left_out, sample.report.findings) == ([], ())


def test_sir2_scenes_and_subsets(tmp_path):
    folders = ["SolidObjectDataset/1/Focus/11", "SolidObjectDataset/1/Thick/3", "Wildscene/1"]
    folders += ["Postcard Dataset/Focus/ab/11", "Postcard Dataset/Thick/ab/3", "Wildscene/2"]
    samples = resolve(make(tmp_path / "s", [f"{f}/{r}.jpg" for f in folders for r in "mg"])).samples
    assert [(s.metadata.subset, s.scene) for s in samples] == [
        *[("postcard", "s-Postcard_Dataset-ab")] * 2,
        *[("object", "s-SolidObjectDataset-1")] * 2,
        *[("wild", "s-Wildscene-1"), ("wild", "s-Wildscene-2")],
    ]


def test_a_split_s_own_folder_keeps_its_split_and_ids(tmp_path):
    root = pairs(pairs(tmp_path / "set", 1, "train/"), 1, "test/")
    [part] = resolve(root / "train").samples
    assert (part.id, part.split) in [(s.id, s.split) for s in resolve(root).samples]


def test_no_file_goes_unmentioned(tmp_path):
    names = [
        "blended/1.jpg",
        "blended/1.png",
        "transmission_layer/1.png",
        "transmission_layer/2.png",
    ]
    source = resolve(make(tmp_path / "s", [*names, "cover.jpg", "r.jpg", "more.zip"]))
    assert sorted(contents(source).values()) == [names[:1], names[1:3], names[3:]]
    assert sorted(f.role for s in source.samples for f in s.report.errors) == [
        "blended",
        "transmission",
    ]
    assert sorted(item.id for item in source.left_out) == ["cover.jpg", "more.zip", "r.jpg"]


def test_links_are_followed_but_not_round_in_circles(tmp_path):
    real, root = pairs(tmp_path / "real"), tmp_path / "set"
    root.mkdir()
    (root / "train").symlink_to(real)
    (real / "back").symlink_to(root)
    assert [sample.id for sample in resolve(root).samples] == ["set-train-0", "set-train-1"]


@given(st.lists(st.lists(st.text("aA-/ .圖", max_size=60), min_size=1, max_size=3), max_size=8))
def test_ids_are_distinct_file_names(paths):
    ids = unique_ids(paths)
    assert len({id.casefold() for id in ids}) == len(paths)
    assert all(0 < len(id.encode()) < 130 and "/" not in id and id[0] not in ".-" for id in ids)


@pytest.mark.parametrize(
    "text",
    [
        "blended,transmission,split,glass_mm\ni/a b.jpg,t/a.jpg,val,3.5\n",
        "\ufeffMy pairs;;\r\n\r\nBlended ;Transmission_layer;SPLIT;Glass (mm);x\r\n"
        'i\\a b.jpg; "t\\a.jpg";Validation;3,5;y\r\n;;;\r\n',
        "split\tglass_mm\treflection\ttransmission\tblended\n"
        "valid\t3.5 mm\tN/A\tt/a.jpg\t./i/a b.jpg",
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    root = make(tmp_path, ["i/a b.jpg", "t/a.jpg"])
    source = resolve(make(root, {"mine.csv": text.encode()}) / "mine.csv")
    assert contents(source) == {"mine-i-a_b": ["i/a b.jpg", "t/a.jpg"]}
    assert (source.samples[0].split, source.samples[0].metadata.glass_mm) == ("validation", 3.5)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"input,truth\na,b", "no column named blended"),
        (b"blended,gt\na,b", "no column named transmission, but has gt"),
        (b"blended,blended\na,b", "two columns named blended"),
        (b"blended,split\na,train\nb,dev", "line 3: 'dev' is no split"),
        (b"blended,transmission\n,b", "line 2: the blended cell is empty"),
        (b"blended,transmission\na,1.jpg,b.jpg", "line 2 has more cells"),
        (b'blended\n"a\nb', "Cannot read"),
        ("blended\né".encode("utf-16"), "Save it as CSV UTF-8"),
        (b"blended,transmission\n", "no samples"),
    ],
)
def test_bad_manifests_name_the_cause(tmp_path, data, message):
    with pytest.raises(UnglassError, match=message):
        resolve(make(tmp_path, {"m.csv": data}) / "m.csv")


def test_words_that_name_nothing_or_two_things(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_dataset("set", [pairs(tmp_path / "set")], workspace=workspace)
    make(tmp_path, {"cut.zip": b"PK"})
    for word, message in (
        ("set", r"Write \./set"),
        ("x", r"it has: set"),
        ("cut.zip", "whole zip"),
    ):
        with pytest.raises(UnglassError, match=message):
            resolve(word, workspace=workspace)
    assert resolve("./set", workspace=workspace).kind == "published"
    with pytest.raises(UnglassError, match="no config 'full'"):
        resolve(workspace.dataset("set"), config="full")
    with pytest.raises(UnglassError, match="from itself"):
        build_dataset("set", [workspace.dataset("set")], workspace=workspace)


def test_a_file_of_over_1_gb_in_a_zip_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("unglass.dataset.tree.MAX_GROWTH", 10**10)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../blended/1.png", b"x")
        archive.filelist[0].file_size = 2 * 10**9
    [sample] = resolve(tmp_path / "a.zip").samples
    assert "/" not in sample.id
    with pytest.raises(UnglassError, match="over 1 GB"):
        sample.photos()


@pytest.mark.parametrize(
    "column", [pa.array([bytes(2_000_000)]), pa.nulls(1_000_000, pa.int8())], ids=["bytes", "rows"]
)
def test_a_table_that_unpacks_to_far_more_than_its_size_is_not_read(tmp_path, monkeypatch, column):
    monkeypatch.setattr("unglass.dataset.tree._ANY_GROWTH_BYTES", 1_000_000)
    pq.write_table(pa.table({"a": column}), tmp_path / "train.parquet", compression="zstd")
    with pytest.raises(UnglassError, match=r"train\.parquet unpacks to over 100 times its size"):
        resolve(tmp_path)


def test_an_import_keeps_its_pixels_splits_and_all_that_can_be_read(workspace, tmp_path, load):
    root = pairs(pairs(tmp_path / "set", 4, "train/"), 1, "test/")
    (root / "train/blended/1.jpg").write_bytes(b"")
    (root / "train/transmission_layer/2.png").write_bytes(b"<html>")
    (root / "train/transmission_layer/3.png").unlink()
    result = run("dataset", "build", "set", "--from", root, "--json", "--workspace", workspace.root)
    built = json.loads(result.stdout)
    assert built["splits"] == {"train": 3, "test": 1}
    assert "Scenes in two splits: 1." in result.stderr
    for name in (
        "blended/1.jpg is empty",
        "layer/2.png is not a JPEG",
        "3.jpg has no transmission",
    ):
        assert name in result.stderr
    data = load(built["path"])
    assert [row["transmission"] is None for row in data["train"]] == [False, True, True]
    assert (np.asarray(data["test"][0]["transmission"]) == triplet(0)[2]).all()
    assert data["test"]["scene"][0] == data["train"]["scene"][0]
    assert str(tmp_path) not in str(data["train"]["findings"][:])
    info = dataset_info(workspace=workspace)
    assert (info["count"], info["configs"], info["roles"]["transmission"]) == (4, ["default"], 2)


def test_aligning_reducing_and_splitting_anew_when_asked(workspace, tmp_path, load):
    blended, _, transmission = triplet(0)
    turned = np.rot90(moved(transmission, 8)[0], 2)
    root = make(
        tmp_path / "s",
        {
            "blended/1.png": encode(blended, "PNG"),
            "transmission_layer/1.png": encode(turned, "PNG"),
        },
    )
    [row] = load(build_dataset("a", [root], workspace=workspace).path)["test"]
    assert (np.asarray(row["transmission"]) == turned).all()
    assert "turned 180°" in row["findings"]
    built = build_dataset(
        "a", [root], workspace=workspace, align=True, max_size=160, splits="train"
    )
    [row] = load(built.path)["train"]
    assert row["blended"].size == row["transmission"].size
    assert row["blended"].size == pytest.approx((156, 120), abs=1)
    build_dataset("b", ["a"], workspace=workspace)
    assert resolve("b", workspace=workspace).samples[0].report.shift_px < 0.1


def test_captures_and_imports_in_one_dataset(workspace, tmp_path, load):
    capture(workspace, triplet(5))
    root = pairs(tmp_path / "set")
    built = build_dataset(
        "both", [workspace.captures, root, root], workspace=workspace, splits="test"
    )
    assert [item.reason for item in built.left_out] == ["repeated"] * 2
    assert load(built.path, "full")["test"]["source"] == ["capture", "set", "set"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_export_reads_back_the_same(workspace, tmp_path, layout):
    odd = [photo(np.rot90(i), orientation=6, icc_profile=DISPLAY_P3) for i in triplet(1)]
    capture(workspace, triplet(0), odd, location="=HYPERLINK(1)", glass_mm=4)
    built = resolve(build_dataset("nrd", workspace=workspace).path, config="full")
    out = tmp_path / "out"
    assert export_dataset("nrd", layout, out, workspace=workspace, config="full").count == 2
    again = resolve(out)
    assert pixels(again) == pixels(built)
    assert {s.id: (s.split, s.metadata) for s in again.samples} == {
        s.id: (s.split, s.metadata) for s in built.samples
    }
    assert sorted(path.suffix for path in out.rglob("*.*")) == [
        ".csv",
        *[".jpg"] * 3,
        *[".png"] * 3,
    ]
    assert ",'=HYPERLINK(1)," in (out / "unglass.csv").read_text()
    with pytest.raises(UnglassError, match="not an empty folder"):
        export_dataset("nrd", layout, out, workspace=workspace)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "out"]


def test_an_export_gives_a_pair_one_name_and_leaves_no_gaps(tmp_path):
    root = pairs(tmp_path / "set", 3)
    (root / "blended/1.jpg").write_bytes(b"")
    (root / "transmission_layer/2.png").unlink()
    result = run("dataset", "export", "set", "--layout=berkeley", "--out=out", cwd=tmp_path)
    assert "Left out 2" in result.stderr
    written = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.glob("out/*/*"))
    assert written == ["out/blended/set-0.png", "out/transmission_layer/set-0.png"]


@needs_data
@pytest.mark.parametrize(
    ("name", "splits", "layout"),
    [("sir2", {"test": 314}, "berkeley"), ("berkeley", {"train": 89, "test": 20}, "sir2")],
)
def test_the_real_sets_go_in_and_out_and_in_again(workspace, tmp_path, name, splits, layout):
    built = build_dataset(name, [DATA / name], workspace=workspace)
    assert (built.splits, built.left_out, built.incomplete) == (splits, [], [])
    export_dataset(name, layout, tmp_path / "out", workspace=workspace)
    again = {sample.id: sample for sample in resolve(tmp_path / "out").samples}
    for sample in resolve(DATA / name).samples:
        copy = again.pop(sample.id)
        assert list(copy.pictures) == list(sample.pictures) == list(Role)[:: 1 + (name != "sir2")]
        for role, original in sample.photos().items():
            assert (copy.pictures[role].open().pixels() == original.pixels()).all()
    assert not again


def test_a_mask_is_stripped_and_a_changed_one_is_packed_again(workspace, tmp_path):
    exif = Image.Exif()
    exif[Base.Artist] = "SECRET"
    root = make(pairs(tmp_path / "set", 1), {"glass.json": b'{"0": {"yaw_deg": -30}}'})
    for level in (0, 255):
        mask = encode(np.full((240, 320), level, np.uint8), "PNG", exif=exif)
        build_dataset("a", [make(root, {"glass_mask/0.png": mask})], workspace=workspace)
        stored = resolve("a", workspace=workspace).samples[0].mask.open()
        assert (stored.pixels() == level).all()
        assert b"SECRET" in mask
        assert b"SECRET" not in stored.data
    export_dataset("a", "nrd", tmp_path / "out", workspace=workspace)
    assert ",-30.0," in (tmp_path / "out/unglass.csv").read_text("utf-8")  # a number, not a formula


def test_no_local_name_reaches_an_id(tmp_path, monkeypatch):
    home = pairs(tmp_path / "alice", 1, "train/")
    monkeypatch.setattr("pathlib.Path.home", lambda: home)
    make(home, {"manifest.csv": b"blended\n../alice/train/blended/0.jpg\n"})
    for data in (home / "train", home / "manifest.csv"):
        [sample] = resolve(data).samples
        assert "alice" not in f"{sample.id} {sample.metadata}"


def test_a_folder_s_own_name_can_give_the_split(tmp_path):
    assert resolve(pairs(tmp_path / "real_train", 1)).samples[0].split == "train"


def test_a_pair_among_triplets_lacks_nothing_after_an_export(workspace, tmp_path):
    capture(workspace, triplet(5), triplet(6))
    sources = [workspace.captures, pairs(tmp_path / "set", 1)]
    build_dataset("both", sources, workspace=workspace, splits="test")
    export_dataset("both", "nrd", tmp_path / "out", workspace=workspace)
    assert [sample.report.ok for sample in resolve(tmp_path / "out").samples] == [True] * 3
