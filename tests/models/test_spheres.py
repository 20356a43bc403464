"""Panoramas through `models eval` and `models remove`, with a method whose answer is known."""

import json

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from kit import encode, run, scene
from unglass.core.colour import DISPLAY_P3
from unglass.core.errors import UnglassError
from unglass.core.gpano import read_gpano, write_gpano
from unglass.core.image import read_image
from unglass.core.panorama import Placement
from unglass.dataset.resolve import resolve
from unglass.models.model import Prediction, Stopped
from unglass.models.removal.remove import remove
from unglass.models.scoring import evaluate as evaluation
from unglass.models.scoring.evaluate import evaluate
from unglass.models.scoring.formats import to_text
from unglass.models.seen import Seen
from unglass.synth.spheres.options import Fixed
from unglass.synth.spheres.run import synthesise_panoramas

SPHERE = scene(0, (256, 128))


class Dimmer:
    """Takes 10 levels off a picture, and off the right half of a sphere."""

    name, preset, reflection_kind, seen, version = "dimmer", None, "layer", Seen(), "1"

    def __init__(self, stop_after=99):
        self.calls, self.stop_after = [], stop_after

    def predict(self, blended, sample=None):
        return Prediction(blended - np.minimum(blended, 10))

    def clean(self, panorama, pose=None):
        self.calls.append(pose)
        layer = np.minimum(panorama.pixels, 10)
        layer[:, : layer.shape[1] // 2] = 0
        made = Prediction(panorama.pixels - layer, layer, pose=pose or (90, 0))
        if len(self.calls) > self.stop_after:
            raise Stopped(made)
        return made


class Blind(Dimmer):
    def clean(self, panorama, pose=None):
        return Prediction(panorama.pixels)


@pytest.fixture
def rooms(workspace):
    options = {"count": 4, "splits": "test", "max_size": 128, "fixed": Fixed(0.5, 93, 4)}
    return synthesise_panoramas(recipe="linear", workspace=workspace, **options).path


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def test_the_table_says_how_the_pose_was_known(rooms, workspace):
    found, blind = evaluate([Dimmer(), Blind()], rooms, workspace=workspace)
    assert found.rows[0].pose_error_deg == pytest.approx(5, abs=0.01)
    assert found.summary(reflection=True).gain["psnr"].mean > 0
    assert blind.summary(reflection=True).gain["psnr"].mean == 0
    text = to_text([found, blind])
    assert "dimmer (1): pose found." in text
    assert "found glass in 4 of 4, off by 5.00° (median)" in text
    assert "found glass in 0 of 4." in text
    [given] = evaluate([model := Dimmer()], rooms, workspace=workspace, pose="given")
    assert (model.calls, given.notes) == ([(93, 4)] * 4, ["pose given"])


def test_poses_are_read_from_beside_a_folder(tmp_path):
    for folder in ("blended", "transmission_layer", "glass_mask"):
        save(tmp_path / "set" / folder / "hall.png", encode(SPHERE, "PNG"))
    save(tmp_path / "set/glass.json", b'\xef\xbb\xbf{"hall": {"yaw_deg": -20, "panes": 2}}')
    source = resolve(tmp_path / "set")
    [sample] = source.samples
    assert (sample.pose, sample.metadata.projection, source.left_out) == ((-20, 0), "equirect", [])
    assert sample.mask.name == "glass_mask/hall.png"
    save(tmp_path / "set/glass.json", b'{"hall": {"yaw": 1}}')
    with pytest.raises(UnglassError, match=r"glass\.json.*yaw_deg"):
        resolve(tmp_path / "set")


def test_a_stopped_evaluation_goes_on_unless_the_model_has_changed(rooms, workspace, monkeypatch):
    monkeypatch.setattr(evaluation, "SLOW_S", 0)
    options = {"workspace": workspace, "examples": 1}
    [whole] = evaluate([Dimmer()], rooms, **options)
    with pytest.raises(KeyboardInterrupt):
        evaluate([Dimmer(stop_after=3)], rooms, workers=1, **options)
    retrained = Dimmer()
    retrained.version = "2"
    evaluate([retrained], rooms, **options)
    [resumed] = evaluate([model := Dimmer()], rooms, **options)
    assert len(retrained.calls) == 4
    assert len(model.calls) <= 2
    assert resumed.to_json() == whole.to_json()
    assert len(resumed.examples) == 2
    assert not list((workspace.cache / "scores").iterdir())


@pytest.mark.parametrize("format", ["png", "jpg"])
def test_a_cropped_sphere_comes_back_with_all_that_its_file_said(tmp_path, format):
    placement = Placement((400, 200), (256, 128), (100, 30))
    exif = Image.Exif()
    exif[Base.Model], exif[IFD.GPSInfo] = "Theta", {1: "N"}
    xmp = write_gpano(placement.gpano | {"PoseHeadingDegrees": 12.5})
    stored = np.rot90(SPHERE)
    data = encode(
        stored, orientation=6, exposure=(0.01, 2, 100), exif=exif, xmp=xmp, icc_profile=DISPLAY_P3
    )
    source = save(tmp_path / "pano.jpeg", data)
    extras = ["reflection", "confidence", "compare"]
    [done] = remove(source, tmp_path / "out", model=Dimmer(), format=format, extras=extras)
    assert (done.path, done.yaw_deg, done.changed) == (tmp_path / f"out/pano.{format}", 90, True)
    result, before = Image.open(done.path), np.rot90(np.asarray(Image.open(source)), -1)
    change = before.astype(int) - np.asarray(result)
    assert np.abs(change[:, :100]).max() <= (0 if format == "png" else 20)
    assert change[:, 100:].mean() == pytest.approx(10, abs=0.3)
    tags = result.getexif()
    assert (tags[Base.Model], tags.get(Base.Orientation)) == ("Theta", None)
    assert (tags.get_ifd(IFD.GPSInfo), tags.get_ifd(IFD.Exif)[Base.FNumber]) == ({1: "N"}, 2)
    assert result.info["icc_profile"] == DISPLAY_P3
    assert read_gpano(result.info["xmp"], ".*") == read_gpano(xmp, ".*")
    assert [Image.open(path).size for path in done.extras] == [(256, 128), (256, 128), (800, 600)]


def test_a_batch_mirrors_folders_and_survives_a_bad_file(tmp_path):
    folder = tmp_path / "in"
    save(folder / "a/flat.v2.bmp", encode(scene(1), "BMP"))
    save(folder / "a/cut.jpg", encode(SPHERE)[:500])
    save(folder / "b/flat.v2.png", encode(Image.fromarray(scene(1)).convert("L"), "PNG"))
    for _ in range(2):  # Its own results are neither inputs nor in the way.
        cut, colour, gray = remove(folder, folder / "out", model=Dimmer())
        assert "cut.jpg is cut short" in cut.error
        assert gray.path == folder / "out/b/flat.v2.png"
        assert (read_image(colour.path) == Dimmer().predict(scene(1)).transmission).all()


def test_a_stopped_method_s_result_so_far_is_written(tmp_path):
    source = save(tmp_path / "a.png", encode(SPHERE, "PNG"))
    with pytest.raises(Stopped):
        remove(source, tmp_path / "out", model=Dimmer(stop_after=0))
    assert (SPHERE - read_image(tmp_path / "out/a.png")).max() == 10


def test_the_command_cleans_glass_and_leaves_the_rest(workspace, tmp_path):
    made = synthesise_panoramas(count=1, depth=3, recipe="linear", workspace=workspace)
    [sample] = resolve(made.path).samples
    blended, _, truth = sample.photos().values()
    save(tmp_path / "in/glass.png", blended.data)
    clear = save(tmp_path / "in/none.jpg", encode(truth.pixels()))
    save(tmp_path / "in/photo.jpg", encode(scene(0)))
    done = run("models", "remove", tmp_path / "in", "--out", tmp_path / "out", "--json")
    glass, none, flat = json.loads(done.stdout)["pictures"]
    assert (glass["yaw_deg"], glass["pitch_deg"]) == pytest.approx(sample.pose, abs=1)
    errors = [
        abs(image - truth.pixels().astype(int)).mean()
        for image in (read_image(glass["path"]), blended.pixels())
    ]
    assert errors[0] < errors[1] / 3
    assert (
        read_gpano((tmp_path / "out/glass.png").read_bytes())["ProjectionType"] == "equirectangular"
    )
    assert (none["changed"], (tmp_path / "out/none.jpg").read_bytes()) == (
        False,
        clear.read_bytes(),
    )
    assert "none.jpg: no glass found" in done.stderr
    assert (done.returncode, glass["model"], flat["model"]) == (0, "sweep", "lite")
