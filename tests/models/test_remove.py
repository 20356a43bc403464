import json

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
    path.write_bytes(data)
    return path


def test_a_phone_s_photo_comes_back_upright_with_its_colours_and_tags(tmp_path):
    exif = Image.Exif()
    exif[Base.Model] = "Phone"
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
    assert Image.open(picture["extras"][0]).size == (960, 360)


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


def test_a_grey_photo_stays_grey(tmp_path):
    source = save(tmp_path / "a.jpg", encode(Image.fromarray(BLENDED).convert("L")))
    assert Image.open(remove(source, tmp_path / "out")[0].path).mode == "L"


def test_a_photo_cropped_to_two_by_one_is_no_panorama_unless_the_user_says_so(tmp_path):
    ramp = np.linspace(40, 200, 400).astype(np.uint8)[None, :, None].repeat(200, 0).repeat(3, 2)
    source = save(tmp_path / "a.jpg", encode(ramp))
    assert remove(source, tmp_path / "out")[0].model == "lite"
    assert remove(source, tmp_path / "out", model="sweep")[0].is_panorama


def test_a_batch_keeps_its_order_whatever_fails(tmp_path):
    def predict(blended, sample=None):
        if len(blended) == 22:
            raise UnglassError("It is too odd.")
        return DARKER.predict(blended)

    files = [save(tmp_path / f"{n}.png", encode(scene(n)[: 20 + n], "PNG")) for n in range(8)]
    files[5].write_bytes(b"")
    done = remove(files, tmp_path / "out", model=Scripted(predict), workers=3)
    assert [each.source for each in done] == files
    assert done[2].error == f"{files[2]}: It is too odd."
    assert [len(read_image(d.path)) for d in done if not d.error] == [20, 21, 23, 24, 26, 27]


@needs_data
def test_files_as_people_save_them_keep_their_size_and_look(tmp_path):
    for number, file in enumerate((DATA / "ordinary-files").glob("[!S]*")):
        [done] = remove(file, tmp_path / str(number), strength=0.01)
        before, after = Photo.open(file), Photo.open(done.path)
        assert after.header.size == before.header.size, file
        assert psnr(after.pixels(400), before.pixels(400)) > 36, file
