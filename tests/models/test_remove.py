import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from kit import DATA, encode, needs_data, photograph, run, scene, through_glass
from standins.methods import Scripted
from unglass.core.colour import DISPLAY_P3
from unglass.core.errors import UnglassError
from unglass.core.image import Photo, read_image
from unglass.core.metrics import psnr
from unglass.models.model import Prediction
from unglass.models.removal.remove import remove

BLENDED = through_glass(photograph(), cv2.GaussianBlur(photograph("coffee"), (0, 0), 4))[0]
DARKER = Scripted(lambda blended, sample=None: Prediction(cv2.subtract(blended, (20, 20, 20, 0))))


def save(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def test_a_phone_s_photo_comes_back_upright_with_its_colours_and_tags(tmp_path):
    exif = Image.Exif()
    exif[Base.Model], exif[IFD.GPSInfo] = "Phone", {1: "N"}
    tags = {"exposure": (0.01, 2, 100), "exif": exif, "icc_profile": DISPLAY_P3}
    source = save(tmp_path / "a.JPG", encode(np.rot90(BLENDED), orientation=6, **tags))
    done = run("models", "remove", source, "--out", tmp_path / "out", "--compare", "--json")
    [picture] = json.loads(done.stdout)["pictures"]
    assert (picture["model"], picture["changed"]) == ("lite", True)
    result = Image.open(picture["path"])
    assert psnr(np.asarray(result), photograph()) > psnr(BLENDED, photograph())
    tags = result.getexif()
    assert (tags[Base.Model], tags.get(Base.Orientation)) == ("Phone", None)
    assert (tags.get_ifd(IFD.Exif)[Base.FNumber], result.info["icc_profile"]) == (2, DISPLAY_P3)
    compare = Image.open(picture["extras"][0])
    assert (compare.size, [*compare.getexif()]) == ((960, 360), [Base.Software])


@pytest.mark.parametrize(("strength", "taken"), [(0, 0), (0.5, 10), (1, 20), (2, 40)])
def test_strength_scales_what_is_taken_away(tmp_path, strength, taken):
    source = save(tmp_path / "a.png", encode(np.full((9, 9, 3), 100, np.uint8), "PNG"))
    [done] = remove(
        source, tmp_path / "out", model=DARKER, strength=strength, extras=["reflection"]
    )
    assert done.changed == bool(taken)
    assert (read_image(done.path) == 100 - taken).all()
    assert (read_image(done.extras[0]) == taken).all()


@pytest.mark.parametrize("strength", [-0.1, 50, float("nan")])
def test_a_strength_out_of_range_is_refused(tmp_path, strength):
    with pytest.raises(UnglassError, match="strength goes from 0 to 2"):
        remove(save(tmp_path / "a.jpg", encode(BLENDED)), tmp_path / "out", strength=strength)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB"])
def test_a_grey_photo_stays_grey(tmp_path, mode):
    gray = Image.fromarray(BLENDED).convert("L").convert(mode)
    source = save(tmp_path / "a.png", encode(gray, "PNG"))
    assert Image.open(remove(source, tmp_path / "out")[0].path).mode == "L"


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea", "rocket"])
def test_a_photo_cropped_to_two_by_one_is_no_panorama_unless_the_user_says_so(tmp_path, name):
    source = save(tmp_path / "a.jpg", encode(photograph(name, (400, 200))))
    assert remove(source, tmp_path / "out")[0].model == "lite"
    sphere = Scripted()
    sphere.clean = lambda panorama, pose: DARKER.predict(panorama.pixels)
    assert remove(source, tmp_path / "out", model=sphere)[0].is_panorama


def test_a_jpeg_is_written_as_pillow_would_and_without_scipy(tmp_path):
    source = save(tmp_path / "a.png", encode(BLENDED, "PNG"))
    code = "import sys; sys.modules['scipy'] = None; from unglass.models.cli import app; app()"
    words = ["remove", source, "--out", tmp_path / "out", "--format=jpg", "--model=input"]
    subprocess.run([sys.executable, "-c", code, *words], check=True)
    Image.open(source).save(tmp_path / "b.jpg", quality=95, subsampling=0)
    assert (tmp_path / "out/a.jpg").read_bytes().endswith((tmp_path / "b.jpg").read_bytes()[20:])


def test_no_input_is_overwritten_under_any_of_its_names(tmp_path):
    jpeg, png = (save(tmp_path / f"in/a.{s}", encode(BLENDED)) for s in ("JPG", "png"))
    (tmp_path / "in/a.jpg").hardlink_to(jpeg)  # as on a disk that ignores letter case
    for paths, out, options, cause in [
        ([jpeg], "in", {}, "is an input"),
        ([jpeg, png], "out", {"format": "png"}, "would both be written"),
        ([jpeg], "in/a.png", {}, "is a file"),
        ([tmp_path / "absent"], "out", {}, "no file or folder"),
        ([jpeg], "out", {"pose": (0, 100)}, "the pitch from"),
    ]:
        with pytest.raises(UnglassError, match=cause):
            remove(paths, tmp_path / out, model=DARKER, **options)
    assert not (tmp_path / "out").exists()


def test_only_an_unedited_result_of_the_same_picture_is_replaced(tmp_path):
    names, out = ("backup", "changed", "edited", "other", "result"), tmp_path / "out"
    files = [save(tmp_path / f"in/{name}.jpg", encode(scene(n))) for n, name in enumerate(names)]
    remove(files, out, model=DARKER)
    save(out / "backup.jpg", files[0].read_bytes())
    save(files[1], encode(BLENDED))
    edited = Image.open(out / "edited.jpg")
    save(out / "edited.jpg", encode(edited.rotate(3), exif=edited.getexif()))
    save(out / "other.jpg", encode(BLENDED))
    before = [(out / file.name).read_bytes() for file in files]
    done = remove(files, out, model=DARKER, strength=2)
    assert ["is in the way" in (each.error or "") for each in done] == [True] * 4 + [False]
    after = [(out / file.name).read_bytes() for file in files]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True] * 4 + [False]


def test_earlier_results_are_not_cleaned_again_and_leftovers_are_cleared(tmp_path):
    save(tmp_path / "a.jpg", encode(BLENDED))
    remove(tmp_path, tmp_path / "weak", model=DARKER, extras=["compare", "reflection"])
    leftover = save(tmp_path / "strong/.a.jpg.0123abcd.partial", b"")
    assert len(remove(tmp_path, tmp_path / "strong", model=DARKER)) == 1
    assert not leftover.exists()


def test_a_batch_keeps_its_order_whatever_fails(tmp_path):
    def predict(blended, sample=None):
        if len(blended) == 22:
            raise UnglassError("It is too odd.")
        return DARKER.predict(blended)

    files = [save(tmp_path / f"{n}.png", encode(scene(n)[: 20 + n], "PNG")) for n in range(8)]
    files[5].write_bytes(b"")
    (tmp_path / "out/6.png").mkdir(parents=True)
    done = remove(files, tmp_path / "out", model=Scripted(predict), workers=3)
    assert [each.source for each in done] == files
    assert done[2].error == f"{files[2]}: It is too odd."
    assert [len(read_image(d.path)) for d in done if not d.error] == [20, 21, 23, 24, 27]


@needs_data
def test_files_as_people_save_them_keep_their_size_and_look(tmp_path):
    for number, file in enumerate((DATA / "ordinary-files").glob("[!S]*")):
        [done] = remove(file, tmp_path / str(number), model=DARKER, strength=0.05)
        before, after = Photo.open(file), Photo.open(done.path)
        assert (done.changed, after.header.size) == (True, before.header.size), file
        assert psnr(after.pixels(400), before.pixels(400)) > 36, file
