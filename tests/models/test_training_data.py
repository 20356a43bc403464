import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest

from kit import capture, difference, encode, moved, scene, triplet
from standins.methods import lay_out, save
from unglass.core.errors import UnglassError
from unglass.core.files import digest
from unglass.core.image import Photo
from unglass.core.sphere import view
from unglass.core.words import Role
from unglass.dataset import splits
from unglass.dataset.build import build_dataset
from unglass.dataset.hub.push import push_dataset
from unglass.dataset.render import Config
from unglass.dataset.resolve import resolve
from unglass.dataset.sample import Metadata, Picture, Sample
from unglass.dataset.writer import write_dataset
from unglass.models.training import cache
from unglass.models.training.crops import random_crop
from unglass.models.training.data import TrainingData
from unglass.synth.blend import synth_blend
from unglass.synth.blends import Blends


@pytest.fixture
def open_data(workspace):
    def open_data(*sources, **options):
        options = {"crop_px": 32, "seed": 0, "workspace": workspace} | options
        return TrainingData.open(sources, **options)

    return open_data


@pytest.fixture
def photos(tmp_path):
    for seed in range(8):
        save(tmp_path / "photos" / f"{seed}.png", scene(100 + seed, (96, 72)))
    return [tmp_path / "photos"]


def flat(folder, levels, size=(64, 48)):
    """Lay out pairs that any crop names: T has one level, and I the next."""
    plain = np.zeros((*size[::-1], 3), np.uint8)
    lay_out(folder, {str(n): (plain + n + 1, None, plain + n) for n in levels})
    return folder


def scenes(folder, **seeds):
    lay_out(folder, {name: triplet(seed) for name, seed in seeds.items()})
    return folder


def levels(data, numbers):
    return [int(data.crop(number)[1][0, 0, 0]) for number in numbers]


def test_each_pair_comes_once_a_lap_and_a_crop_depends_on_its_number_alone(tmp_path, open_data):
    data = open_data(flat(tmp_path / "set/train", range(20)))
    held = {int(pair.transmission[0, 0, 0]) for pair in data.validation}
    first, second = levels(data, range(18)), levels(data, range(18, 36))
    assert (len(held), data.epoch_size) == (2, 18)
    assert sorted(first) == sorted(second) == sorted(set(range(20)) - held)
    assert first != second
    assert first != levels(open_data(tmp_path / "set", seed=1), range(18))
    batches = list(islice(data.batches(([n, 5] for n in count(16)), workers=3), 4))
    assert [batch.transmission[:, 0, 0, 0].tolist() for batch in batches] == [
        [level, first[5]] for level in first[16:] + second[:2]
    ]
    assert (batches[0].blended.shape, batches[0].blended.dtype) == ((2, 32, 32, 3), np.uint8)
    assert (batches[0].blended == batches[0].transmission + 1).all()


def test_both_pictures_get_one_window_at_the_scales_of_the_test_sets():
    x, y = np.meshgrid(np.arange(768, dtype="f"), np.arange(512, dtype="f"))
    ramps, rng = np.dstack([x, y, x]), np.random.default_rng(0)
    crops = [random_crop((ramps, ramps + 1), 64, rng) for _ in range(200)]
    assert all(np.allclose(i + 1, t, atol=0.01) for i, t in crops)
    steps = np.array([(i[-1, -1] - i[0, 0])[:2] / 63 for i, _ in crops])
    assert np.allclose(abs(steps[:, 0]), steps[:, 1], atol=0.01)
    assert 70 < (steps[:, 0] < 0).sum() < 130
    lengths = np.percentile(768 / steps[:, 1], [0, 50, 100])
    assert lengths == pytest.approx([336, 508, 768], rel=0.06)


@pytest.mark.parametrize("share", [None, 0.5, 598 / 14_295])
def test_blends_fill_the_rest_in_the_stated_ratio(tmp_path, open_data, photos, share):
    data = open_data(flat(tmp_path / "train", range(4)), photos=photos, real_share=share)
    crops = [data.crop(number) for number in range(100)]
    fresh = [t for i, t in crops if not (i == t + 1).all()]
    assert 100 - len(fresh) == int(100 * (share or 0.2))
    blends = Blends(photos, size=32)
    assert all((t == blends.draw(n).transmission).all() for n, t in enumerate(fresh))
    assert data.description.validation_is_real
    assert f"{100 * (share or 0.2):.3g}% crops of 3 pairs" in str(data.description)


def test_photos_alone_validate_on_photos_that_are_never_trained_on(open_data, photos, workspace):
    data = open_data(photos=photos)
    blends = Blends(photos, size=32)
    assert (data.validation[3].blended == blends.draw(3, "validation").blended).all()
    stored = resolve(synth_blend("b", photos, count=20, size=32, workspace=workspace).path).samples
    assert data.seen.among(stored, workspace) == [s.id for s in stored if s.split == "train"]
    assert open_data("b").seen == data.seen


def test_the_description_follows_the_content_and_names_no_path(tmp_path, open_data, photos):
    here = flat(tmp_path / "a/set/train", range(4))
    there = shutil.copytree(here, tmp_path / "b/set/train")
    mix = open_data(here, photos=photos).description
    assert mix == open_data(there, here, photos=photos).description
    assert tmp_path.name not in msgspec.json.encode(mix).decode() + str(mix)
    save(there / "blended/0.png", np.full((48, 64, 3), 99, np.uint8))
    changed = open_data(there, photos=photos)
    assert changed.description != mix
    pictures = [changed.crop(n)[0] for n in range(20)] + [p.blended for p in changed.validation]
    assert any((picture == 99).all() for picture in pictures)


def test_test_pictures_are_never_opened(tmp_path, open_data, monkeypatch):
    flat(tmp_path / "set/train", range(3)), flat(tmp_path / "set/test", [9])
    opened, real = [], Picture.open
    monkeypatch.setattr(Picture, "open", lambda self: opened.append(self.name) or real(self))
    open_data(tmp_path / "set")
    assert {name.split("/")[0] for name in opened} == {"train"}


def test_scenes_of_validation_and_of_other_tests_are_left_out(tmp_path, open_data, workspace):
    scenes(tmp_path / "set/train", a=0, b=1, c=2, d=3)
    lay_out(tmp_path / "set/val", {"v": [moved(shot, 9, 4)[0] for shot in triplet(1)]})
    lay_out(tmp_path / "other", {"t": [moved(shot, -7, 5, 3)[0] for shot in triplet(2)]})
    for seed in range(2, 9):
        (tmp_path / f"photos/{seed}").mkdir(parents=True)
        (tmp_path / f"photos/{seed}/a.jpg").write_bytes(encode(scene(seed * (seed - 1))))
    data = open_data(
        tmp_path / "set", apart_from=[tmp_path / "other"], photos=[tmp_path / "photos"]
    )
    assert data.description.stored[0].left_out == {"apart": 1, "validation": 1}
    assert data.description.blends.skipped == 1
    samples = resolve(tmp_path / "set").samples
    assert data.seen.among(samples, workspace) == ["set-train-a", "set-train-d"]


def test_a_whole_scene_is_held_out(tmp_path, open_data):
    shots = {f"{n}{k}": [moved(s, 5 * k)[0] for s in triplet(n)] for n in range(3) for k in (0, 1)}
    lay_out(tmp_path / "train", shots)
    data = open_data(tmp_path / "train")
    assert [pair.id[-2] for pair in data.validation] in (["0"] * 2, ["1"] * 2, ["2"] * 2)
    assert data.epoch_size == 4


def test_the_hub_s_test_shards_stay_there_and_their_scenes_are_left_out(
    tmp_path, open_data, workspace, hub
):
    scenes(tmp_path / "set/train", a=0, b=1, c=2), scenes(tmp_path / "set/test", t=2)
    build_dataset("set", [tmp_path / "set"], workspace=workspace)
    commit = push_dataset(workspace=workspace).commit
    local, remote = (open_data(name).description.stored[0] for name in ("set", "ada/set"))
    assert local.left_out == {"test": 1}
    assert remote == msgspec.structs.replace(local, name="ada/set", revision=commit)
    assert {p.name.split("-")[0] for p in (tmp_path / "hf-home").rglob("*.parquet")} == {"train"}

    build_dataset("only", [tmp_path / "set/test"], workspace=workspace)
    push_dataset(workspace=workspace)
    hub.requests.clear()
    with pytest.raises(UnglassError, match="--from ada/only --splits train"):
        open_data("ada/only")
    assert hub.fetched() == {"README.md"}


def test_another_maker_s_tar_files_on_the_hub_are_fetched_by_split(tmp_path, open_data, hub):
    for split in ("train", "test"):
        tar = shutil.make_archive(tmp_path / split, "tar", flat(tmp_path / split, range(3)))
        hub.write("eve/glass", {f"{split}.tar": Path(tar).read_bytes()})
    assert open_data("eve/glass").epoch_size == 2
    assert hub.fetched() == {"train.tar"}


@pytest.mark.parametrize("form", ["store", "default", "full", "imported", "reduced", "aligned"])
def test_t_is_warped_onto_i_exactly_once(tmp_path, open_data, workspace, monkeypatch, form):
    shots = [triplet(seed, (480, 360)) for seed in range(2)]
    shots = [(i, b, moved(t, 0.7, -0.5)[0]) for i, b, t in shots]
    options = {"workspace": workspace, "splits": "train"}
    if form in ("store", "default", "full"):
        capture(workspace, *shots)
        monkeypatch.setattr(splits, "DEFAULT_SHARES", {"train": 100})
        build_dataset("set", **options)
    else:
        lay_out(tmp_path / "set", dict(zip("ab", shots, strict=True)))
        options |= {"align": form == "aligned", "max_size": 240 if form == "reduced" else None}
        build_dataset("set", [tmp_path / "set"], **options)
    source = workspace.captures if form == "store" else workspace.dataset("set")
    [pair] = open_data(source, config="full" if form == "full" else "default").validation
    i, t = (cv2.GaussianBlur(np.float32(image[..., 1]), (0, 0), 1) for image in pair[1:])
    _, matrix = cv2.findTransformECC(i, t, np.eye(2, 3, dtype="f"), cv2.MOTION_TRANSLATION)
    assert np.hypot(*matrix[:, 2]) < 0.15


def test_faulty_samples_are_counted_and_odd_sizes_are_brought_into_line(tmp_path, open_data):
    folder = flat(tmp_path / "train", range(6))
    flat(folder, [6], size=(20, 12)), flat(folder, [7], size=(20, 7))
    (folder / "transmission_layer/0.png").unlink()
    (folder / "blended/1.png").write_bytes(b"")
    save(folder / "transmission_layer/2.png", np.full((64, 48, 3), 2, np.uint8))
    save(folder / "transmission_layer/3.png", np.full((96, 128, 3), 3, np.uint8))
    data = open_data(folder)
    faults = dict.fromkeys(["incomplete", "unreadable", "mismatched", "small"], 1)
    assert data.description.stored[0].left_out == faults
    held = [pair.transmission[0, 0, 0] for pair in data.validation]
    assert sorted(levels(data, range(3)) + held) == [3, 4, 5, 6]
    assert {picture.shape for n in range(3) for picture in data.crop(n)} == {(32, 32, 3)}


def test_a_panorama_gives_the_view_that_faces_its_glass(open_data, workspace):
    def sample(seed, split, yaw):
        file = encode(scene(seed, (256, 128)), "PNG")
        pictures = {r: Picture("a", "a", lambda: file) for r in (Role.BLENDED, Role.TRANSMISSION)}
        pose = Metadata(projection="equirect", glass_yaw_deg=yaw, glass_pitch_deg=10)
        return Sample(str(seed), pictures, pose, split=split)

    samples = [sample(0, "train", 0), sample(1, "validation", 120), sample(2, "train", None)]
    write_dataset(workspace.dataset("spheres"), samples, [Config()])
    data = open_data("spheres")
    assert difference(data.validation[0].blended, view(scene(1, (256, 128)), 120, 10)) == 0
    assert data.description.stored[0].left_out == {"unposed": 1}


def test_sources_are_decoded_once_by_all_who_share_the_cache(
    tmp_path, open_data, workspace, monkeypatch
):
    folder, prepared, real = flat(tmp_path / "train", range(6)), [], cache._prepare
    monkeypatch.setattr(cache, "_prepare", lambda *a: prepared.append(a[-1].id) or real(*a))
    with ThreadPoolExecutor(3) as pool:
        orders = [levels(data, range(9)) for data in pool.map(open_data, [folder] * 3)]
    monkeypatch.setattr(Photo, "decode", pytest.fail)
    assert orders == [levels(open_data(folder), range(9))] * 3
    assert len(prepared) == 6
    monkeypatch.undo()
    [file] = workspace.cache.glob("pairs/*/0")
    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[:-5])
    cut.replace(file)
    assert levels(open_data(folder), range(9)) == orders[0]


def test_a_large_set_stays_compressed_and_gives_the_same_crops(
    tmp_path, open_data, workspace, monkeypatch
):
    def crops_and_bytes():
        crops = np.array([open_data(tmp_path / "train").crop(n) for n in range(4)])
        return crops, sum(path.stat().st_size for path in workspace.cache.glob("pairs/*/*"))

    scenes(tmp_path / "train", a=0, b=1, c=2)
    decoded = crops_and_bytes()
    workspace.cache.rename(tmp_path / "old")
    monkeypatch.setattr(cache, "FILE_SAMPLES", 2)
    packed = crops_and_bytes()
    assert (packed[0] == decoded[0]).all()
    assert packed[1] < 0.5 * decoded[1]


@pytest.mark.parametrize(
    ("name", "pairs", "options", "cause"),
    [
        ("set", 3, {}, "has no train split.*--splits train"),
        ("train", 1, {}, "too few scenes to hold any out"),
        ("train", 3, {"crop_px": 256}, "0 pairs of .*3 too small"),
        ("train", 3, {"real_share": 0.5}, "needs --photos"),
        ("train", 3, {"real_share": float("nan")}, "from 0 to 1"),
        (None, 0, {"photos": [], "real_share": 0.5}, "needs a dataset"),
        (None, 0, {}, "nothing to train on"),
    ],
)
def test_what_cannot_be_trained_on_is_explained(tmp_path, open_data, name, pairs, options, cause):
    with pytest.raises(UnglassError, match=cause):
        open_data(*[flat(tmp_path / name, range(pairs))] if name else [], **options)


def test_the_photos_of_a_test_split_are_not_blended_for_training(workspace, tmp_path):
    for seed in range(24):
        folder = tmp_path / "photos" / ("test" if seed < 3 else "other")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{seed}.jpg").write_bytes(encode(scene(seed, (96, 72))))
    photos = tmp_path / "photos"
    made = synth_blend("b", photos, count=40, size=64, splits="40/20/40", workspace=workspace)
    data = TrainingData.open([made.path], [photos], crop_px=32, seed=0, workspace=workspace)
    assert data.seen.among(resolve(made.path, split="test").samples, workspace) == []
    held = {digest(path.read_bytes())[:16] for path in photos.glob("test/*")}
    data = TrainingData.open(
        [made.path], [photos], crop_px=32, seed=0, workspace=workspace, real_share=0.5
    )
    assert not held & data.seen.codes.keys()
