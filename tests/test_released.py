"""What a release wrote opens whole in every later one.

`released/N/` is a workspace in format N, which unglass made from `kit.triplet`'s pictures. Never
change or remake one: when a format changes, add the next beside it.
"""

import shutil
from pathlib import Path

import pytest

from unglass.core.metrics import psnr
from unglass.dataset.build import build_dataset
from unglass.dataset.card import Card
from unglass.dataset.resolve import resolve
from unglass.dataset.store import Store
from unglass.dataset.workspace import Workspace
from unglass.models.checkpoint import Checkpoint
from unglass.models.load import load_model

ID = "20270102-192739-252-920cc59e"
AS_SHOT = (72, 96, 3), {"blended": 126.52, "reflection": 56.37, "transmission": 117.79}
CROPPED = (70, 95, 3), {"blended": 126.84, "reflection": 56.44, "transmission": 118.17}


@pytest.fixture
def first(tmp_path):
    return Workspace(shutil.copytree(Path(__file__).with_name("released") / "1", tmp_path / "1"))


def assert_whole(source, shape, means):
    [sample] = source.samples
    assert (sample.id, sample.scene, source.left_out) == (ID, ID, [])
    about, report = sample.metadata, sample.report
    assert (about.location, about.reflection_kind, about.glass_mm) == ("Lab", "black", 5)
    assert (report.ok, report.width_px, report.shift_px, report.psnr) == (True, 96, 0.014, 24.48735)
    assert report.matrix[1] == (0.0002572, 1.0001238, -0.0149773)
    pictures = {role: photo.pixels() for role, photo in sample.photos().items()}
    assert {picture.shape for picture in pictures.values()} == {shape}
    assert {role: picture.mean() for role, picture in pictures.items()} == pytest.approx(
        means, abs=0.1
    )


def test_a_capture_store_opens_and_builds(first):
    store = Store(first.captures)
    [triplet] = store.triplets()
    assert triplet.status == "ok"
    for role, shot in triplet.shots.items():
        assert store.picture(triplet, role).open().digest == shot.files[0].digest
    assert_whole(resolve(first.captures), *AS_SHOT)
    built = build_dataset("again", workspace=first)
    assert built.splits == {"test": 1}  # A scene keeps its split.
    assert_whole(resolve(built.path, config="full"), *AS_SHOT)


@pytest.mark.parametrize(("config", "pictures"), [("default", CROPPED), ("full", AS_SHOT)])
def test_a_dataset_opens(first, load, config, pictures):
    assert_whole(resolve("lab", workspace=first, config=config, split="test"), *pictures)
    [row] = load(first.dataset("lab"), config)["test"]
    assert (row["id"], row["transmission"].height) == (ID, pictures[0][0])


def test_a_card_keeps_its_summary(first):
    card = Card.read(first.dataset("lab"))
    assert (card.summary.scenes, card.summary.splits["test"].psnr) == (1, 24.2673)
    assert card.summary.counts["locations"] == {"Lab": {"test": 1}}
    assert [(first.dataset("lab") / name).is_file() for name in card.files] == [True] * 3


def test_a_checkpoint_predicts_and_knows_its_scenes(first):
    config = Checkpoint.read(first.run("tiny")).config
    assert (config.method, config.step, config.data.stored[0].name) == ("distill", 60, "shapes")
    model = load_model("tiny", first)
    [sample] = resolve("lab", workspace=first, config="full").samples
    blended, _, truth = (photo.pixels() for photo in sample.photos().values())
    result = model.predict(blended)
    assert psnr(result.transmission, truth) == pytest.approx(
        25.61, abs=0.03
    )  # Doing nothing gets 24.49.
    assert result.reflection.mean((0, 1)) == pytest.approx([0.0330, 0.0297, 0.0276], abs=5e-4)
    # `default` has other bytes than it was trained on, so only the stored codes can tell.
    assert model.seen.among(resolve("lab", workspace=first).samples, first) == [ID]
