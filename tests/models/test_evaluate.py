import csv
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.stats import ttest_rel
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from kit import DATA, capture, needs_data, scene, through_glass, triplet
from standins.methods import NRD, SIZE, Scripted, lay_out, save
from unglass.core.errors import UnglassError
from unglass.core.image import Photo
from unglass.core.report import Report
from unglass.core.sphere import view
from unglass.dataset.build import build_dataset
from unglass.dataset.hub.push import push_dataset
from unglass.dataset.render import Config
from unglass.dataset.resolve import resolve
from unglass.dataset.sample import Metadata, Sample
from unglass.dataset.scenes import signature_of
from unglass.dataset.writer import write_dataset
from unglass.models.model import Prediction
from unglass.models.scoring.evaluate import evaluate
from unglass.models.scoring.formats import to_text
from unglass.models.scoring.groups import column_named, group_by
from unglass.models.scoring.results import paired_gain
from unglass.models.seen import Seen


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shots(tmp_path):
    return lay_out(tmp_path / "set")


def psnrs(result):
    return [row.transmission.model["psnr"] for row in result.rows]


def decibels(result, truth):
    return pytest.approx(peak_signal_noise_ratio(truth, result))


@needs_data
def test_errnet_s_own_scores_are_reproduced():
    [result] = evaluate(f"outputs:{DATA}/scored/outputs", DATA / "scored/set", protocol="errnet")
    scores = {row.id.removeprefix("set-"): row.transmission.model for row in result.rows}
    expected = list(csv.DictReader((DATA / "scored/expected.csv").read_text().splitlines()))
    assert len(expected) == len(scores) == 4
    for row in expected:
        found = scores[row.pop("name")]
        assert found == pytest.approx({name: float(row[name]) for name in row}, abs=1e-5)


@needs_data
def test_doing_nothing_on_sir2_object_gives_the_published_figure():
    summary = evaluate("input", DATA / "sir2", split="object", metrics=["psnr"])[0].summary()
    assert (summary.count, round(summary.mean["psnr"], 2)) == (200, 23.62)


@pytest.mark.parametrize("protocol", ["native", "errnet", "thesis", "gaussian"])
def test_each_protocol_agrees_with_scikit_image(shots, protocol):
    blended, _, truth = shots["a"]
    if protocol == "thesis":
        blended, truth = (
            np.array(Image.fromarray(image).resize((256, 256), Image.Resampling.BILINEAR))
            for image in (blended, truth)
        )
    wang = {"gaussian_weights": True, "use_sample_covariance": False}
    options = {"channel_axis": 2, **(wang if protocol == "gaussian" else {})}
    parts = np.s_[..., 0], np.s_[..., 1], np.s_[..., 2]
    parts = parts if protocol == "errnet" else [...]
    [result] = evaluate([Scripted()], "set", protocol=protocol, metrics=["PSNR", "ssim"])
    scores = result.rows[0].transmission
    for found, picture in ((scores.model, blended // 8 * 7), (scores.input, blended)):
        psnr = np.mean([peak_signal_noise_ratio(truth[part], picture[part]) for part in parts])
        ssim = structural_similarity(truth, picture, **options)
        assert found == pytest.approx({"psnr": psnr, "ssim": ssim}, abs=1e-5)


@pytest.mark.parametrize("protocol", ["native", "errnet"])
def test_flat_and_perfect_pictures_give_plain_numbers(tmp_path, protocol):
    black = np.zeros((20, 20, 3), np.uint8)
    lay_out(tmp_path / "set", {"a": [black] * 3, "b": [black + 255, None, black]})
    blank = Scripted(lambda blended, _: Prediction(blended * 0))
    results = evaluate([blank], "set", protocol=protocol)
    told = json.loads(json.dumps(results[0].to_json(), allow_nan=False))
    assert told["mean"] == {"psnr": 100, "ssim": 1, "ncc": 1, "lmse": 0}
    assert told["input"]["psnr"] == pytest.approx(50)
    assert "counts as 100 dB" in to_text(results)


def test_several_models_and_datasets_decode_each_picture_once(shots, tmp_path, monkeypatch):
    lay_out(tmp_path / "more", {"z": triplet(9, SIZE)})
    decoded, decode = [], Photo.decode
    monkeypatch.setattr(Photo, "decode", lambda *a: decoded.append(a[0].digest) or decode(*a))
    results = evaluate(["input", Scripted(), Scripted()], ["set", "more"])
    names = "input", "dimmer (1)", "dimmer (2)"
    assert [(r.setting.data, r.model) for r in results] == [
        (data, name) for data in ("set", "more") for name in names
    ]
    assert len(decoded) == len(set(decoded)) == 8
    assert results[0].summary().mean == results[1].summary().input


def test_memory_does_not_follow_the_count(tmp_path):
    peaks, shot = [], triplet(0, (400, 300))
    for count in (6, 24):
        lay_out(tmp_path / f"n{count}", {"0": shot})
        rows = [f"{n},blended/0.png,transmission_layer/0.png" for n in range(count)]
        (manifest := tmp_path / f"n{count}/list.csv").write_text(
            "\n".join(["id,blended,transmission", *rows])
        )
        tracemalloc.start()
        evaluate("input", manifest, metrics=["psnr"], examples=1, workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 6 * shot[0].nbytes  # To keep them all would take 36.


def test_the_interval_is_the_paired_t_interval_and_repeats_do_not_narrow_it():
    after, before = np.random.default_rng(0).normal(size=(2, 9))
    expected = pytest.approx(tuple(ttest_rel(after, before).confidence_interval()))
    for repeats in (1, 10):
        gain = paired_gain(list(after - before) * repeats, list("abcdefghi") * repeats)
        assert (gain.low, gain.high) == expected
    assert paired_gain([1, 3], ["a", "a"]).low is None


def test_the_interval_covers_the_truth_when_scenes_differ_in_size():
    rng, scenes = np.random.default_rng(0), np.repeat(range(12), [1, 2, 5, 12] * 3)
    draws = rng.normal(size=(600, 12))[:, scenes] + rng.normal(0, 0.3, (600, len(scenes)))
    gains = [paired_gain(draw, scenes) for draw in draws]
    assert 0.91 < np.mean([gain.low < 0 < gain.high for gain in gains]) < 0.98


def test_shots_of_one_scene_count_as_one_whatever_their_names(tmp_path):
    lay_out(tmp_path / "set", {n: through_glass(scene(n // 2), scene(n + 9)) for n in range(4)})
    summary = evaluate([Scripted()], "set", metrics=["psnr"])[0].summary()
    assert (summary.count, summary.scenes) == (4, 2)


def test_a_reflection_is_scored_only_against_its_own_kind(tmp_path):
    blended, mirror, truth = triplet(0, SIZE)
    lay_out(tmp_path / "nrd", {"a": (blended, mirror, truth)}, NRD)
    residual = (blended.astype(np.float32) - truth) / 255
    assert residual.min() < 0

    def method(kind, reflection):
        return Scripted(lambda *_: Prediction(truth, reflection), kind, reflection_kind=kind)

    models = [method("mirror", mirror / 255), method("residual", residual)]
    models += [method("black", mirror / 255), method("residual", residual.clip(0))]
    results = evaluate(models, "nrd")
    of_mirror, signed, other, clipped = (r.summary(reflection=True) for r in results)
    assert (of_mirror.mean["psnr"], signed.mean["psnr"], other) == (100, 100, None)
    assert clipped.mean["psnr"] < 60
    assert of_mirror.input["psnr"] == decibels(mirror * 0, mirror)
    on_a_range_of_two = peak_signal_noise_ratio(residual, residual * 0, data_range=2)
    assert signed.input["psnr"] == pytest.approx(on_a_range_of_two, abs=0.3)
    text = to_text(results)
    assert "nrd: reflection (mirror)" in text
    assert "nrd: reflection (residual)" in text
    assert "predicts a black reflection, which is not scored on 1 of" in text


def test_a_model_that_changes_the_size_or_gives_nan_is_refused(shots):
    with pytest.raises(UnglassError, match="dimmer made of set-a is 64×32, and must be 64×48"):
        evaluate([Scripted(lambda blended, _: Prediction(blended[:32]))], "set")
    with pytest.raises(UnglassError, match="NaN"):
        evaluate([Scripted(lambda blended, _: Prediction(blended, blended * np.nan))], "set")


def test_panoramas_are_scored_in_the_view_that_faces_the_glass(tmp_path, workspace):
    [(blended, _, truth)] = lay_out(tmp_path / "set", {"a": triplet(0, (256, 128))}).values()
    pose = {"projection": "equirect", "glass_yaw_deg": 170.0, "glass_pitch_deg": 0.0}
    sample = replace(resolve("set").samples[0].with_metadata(**pose), split="test")
    write_dataset(workspace.dataset("round"), [sample], [Config()])
    seen, wanted = view(blended, 170, 0), view(truth, 170, 0)
    save(tmp_path / "whole/set-a.png", blended)
    save(tmp_path / "view/set-a.png", seen)
    given = []
    flat = Scripted(lambda picture, _: given.append(picture) or Prediction(picture))
    models = ["outputs:whole", "outputs:view", flat]
    results = evaluate(models, "round", workspace=workspace, metrics=["psnr"])
    assert [psnrs(result) for result in results] == [[decibels(seen, wanted)]] * 3
    assert np.array_equal(given[0], seen)
    assert "1 panorama scored in the 512×512, 90° view" in to_text(results)
    small = evaluate(models, "round", workspace=workspace, metrics=["psnr"], protocol="thesis")
    assert psnrs(small[0]) == psnrs(small[1]) == psnrs(small[2]) != psnrs(results[0])


def test_scenes_that_were_trained_on_are_told(shots, capsys, workspace):
    known = resolve("set").samples[1].view
    model = Scripted(seen=Seen.of({known.digest: signature_of(known)}))
    results = evaluate([model], "set", workspace=workspace)
    assert results[0].to_json()["seen"] == ["set-b"]
    assert "Warning: dimmer was trained on the scenes of 1 sample" in capsys.readouterr().err
    assert "dimmer †" in to_text(results)


def test_every_sample_that_cannot_be_scored_is_named_before_any_is(shots, tmp_path):
    lay_out(tmp_path / "set", {"d": triplet(3, (19, 19)), "e": shots["a"]})
    (tmp_path / "set/transmission_layer/a.png").unlink()
    (tmp_path / "set/blended/b.png").write_bytes(b"")
    save(tmp_path / "set/transmission_layer/c.png", scene(0, (48, 64)))
    with pytest.raises(UnglassError) as refusal:
        evaluate([Scripted(lambda *_: pytest.fail("scored"))], "set")
    for words in ("4 of 5", "set-a has no transmission", "b.png is empty", "48×64", "for LMSE"):
        assert words in str(refusal.value)


def test_splits_and_what_to_do_without_a_test_split(tmp_path):
    lay_out(tmp_path / "set/train")
    with pytest.raises(UnglassError, match=r"It has: train\. Name other data, or give"):
        evaluate("input", "set")
    lay_out(tmp_path / "set/test", {"z": triplet(5, SIZE)})
    counts = [len(evaluate("input", "set", split=s)[0].rows) for s in ("test", "train", "all")]
    assert counts == [1, 3, 4]
    assert evaluate("input", tmp_path / "set/test")[0].setting.data == "set/test"


def test_captures_score_as_their_build_does(workspace):
    capture(workspace, triplet(0), triplet(1))
    split = next(iter(build_dataset("nrd", workspace=workspace).splits))
    for config in ("default", "full"):
        options = {"workspace": workspace, "split": split, "config": config}
        shot, built = evaluate("input", [workspace.captures, "nrd"], **options)
        assert (shot.rows, shot.setting.revision) == (built.rows, built.setting.revision)


def test_the_revision_follows_the_pictures_and_not_their_names(shots, tmp_path):
    lay_out(tmp_path / "renamed", dict(zip("zyx", shots.values(), strict=True)))
    lay_out(tmp_path / "edited", shots | {"a": [*shots["a"][:2], shots["a"][2] + 1]})
    one, same, other = (r.setting.revision for r in evaluate("input", ["set", "renamed", "edited"]))
    assert one == same != other


def test_a_hub_dataset_is_stated_by_its_commit(shots, hub, workspace):
    build_dataset("nrd", ["set"], workspace=workspace)
    commit = push_dataset(workspace=workspace).commit
    remote, local = evaluate("input", ["ada/nrd", "set"], workspace=workspace)
    assert (remote.setting.data, remote.setting.revision) == ("ada/nrd", commit)
    assert psnrs(remote) == psnrs(local)
    with pytest.raises(UnglassError, match="Name other data, or give"):
        evaluate("input", "ada/nrd", split="train")


@pytest.mark.parametrize(
    "text",
    [
        "set-a\nset-c",
        "id;remarks\nset-a;fine, too\n;\nset-c;",
        '\ufeffID\r\n"set-c"\r\n\r\n SET-A \r\n# both\r\nset-a',
        'sep=;\nMy list\n\n;remarks;"Id"\n;"two\nlines; or so";set-a\n;;set-c',
        "model,data,id\ninput,set,set-a\nlite,set,set-a\ninput,set,set-c\n",
        "id\t\nset-a\t\nset-c\t",
        "a.PNG\nblended\\c.png",
    ],
)
def test_a_list_of_ids_as_people_save_it(shots, tmp_path, text):
    (tmp_path / "ids.txt").write_bytes(text.encode())
    results = evaluate("input", "set", ids="ids.txt")
    assert [row.id for row in results[0].rows] == ["set-a", "set-c"]
    assert "chose 2 of 3" in to_text(results)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"set-b\nset-x", "line 2: 'set-x' names none"),
        (b"set-b,set-c", "line 1: 'set-b,set-c' names none"),
        (b'id,x\nset-b,"odd\nset-c,', "Check its quotes"),
        (b"set-b\nid\nset-c", "line 2: 'id' names none"),
        (b"a", "'a' names 2"),
        (b"set-b", "lists no sample of more"),
        ("set-a".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_list_of_ids_that_is_in_doubt_is_refused(shots, tmp_path, data, words):
    lay_out(tmp_path / "more", {"a": triplet(9, SIZE)})
    (tmp_path / "ids.txt").write_bytes(data)
    with pytest.raises(UnglassError, match=words):
        evaluate("input", ["set", "more"], ids="ids.txt")


def test_a_breakdown_gives_each_group_its_own_means(tmp_path):
    near, far = lay_out(tmp_path / "set/near"), lay_out(tmp_path / "set/far", {"z": triplet(7)})
    groups = evaluate("input", "set", by="Subset")[0].to_json()["groups"]
    assert {name: group["count"] for name, group in groups.items()} == {"far": 1, "near": len(near)}
    assert groups["far"]["mean"]["psnr"] == decibels(*far["z"][::2])


def test_columns_of_words_numbers_lists_and_json():
    def sample(n):
        made, tags = json.dumps({"recipe": f"r{n % 2 * 8 + 2}"}), ("dim", "wet")[: n % 3]
        metadata = Metadata(glass_mm=[10.0, 3.0][n % 2], tags=tags, synthesis=made)
        return Sample(str(n), {}, metadata, Report(shift_px=n / 2))

    samples = [sample(n) for n in range(12)]

    def sizes(column):
        return [(name, len(members)) for name, members in group_by(column, samples).items()]

    assert sizes("glass_mm") == [("3", 6), ("10", 6)]
    assert sizes("shift_px") == [("0 to 1", 3), ("1.5 to 2.5", 3), ("3 to 4", 3), ("4.5 to 5.5", 3)]
    assert sizes("tags") == [("dim", 8), ("wet", 4), ("no value", 4)]
    assert sizes("synthesis.recipe") == [("r2", 6), ("r10", 6)]
    for word, words in (("colour", "no column"), ("iso", "No sample"), ("id.x", "No sample")):
        with pytest.raises(UnglassError, match=words):
            column_named(word, samples)
