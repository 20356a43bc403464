import csv
import io
import re
import struct

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base

from kit import DATA, difference, encode, needs_data, photo, photograph, scene
from unglass.core.colour import ADOBE_RGB, DISPLAY_P3, from_linear, to_linear
from unglass.core.errors import UnglassError
from unglass.core.header import Settings
from unglass.core.image import Photo, read_image

ORDINARY = DATA / "ordinary-files"
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("code", range(1, 9))
def test_every_orientation_comes_out_upright(format, code):
    stored = photograph(size=(96, 64))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encode(stored, "PNG", code))))
    shot = photo(stored, format=format, orientation=code)
    assert shot.header.size == expected.size
    assert shot.header.orientation.exif == code
    assert difference(shot.pixels(), expected) < 7
    assert difference(shot.pixels(48), expected.reduce(2)) < 7


def test_reducing_keeps_the_centre_where_it_was():
    image = np.zeros((1203, 1605, 3), np.uint8)
    image[501:702, 702:903] = 255
    small = photo(image, orientation=3).pixels(200)[..., 0].astype(float)
    centre = [(small * axis).sum() / small.sum() for axis in np.indices(small.shape)]
    assert centre == pytest.approx([74.5, 99.5], abs=0.08)


@pytest.mark.parametrize(
    ("profile", "stored", "srgb"),
    [(DISPLAY_P3, (234, 51, 35), (255, 0, 0)), (ADOBE_RGB, (144, 255, 60), (0, 255, 0))],
)
def test_wide_gamuts_become_srgb(profile, stored, srgb):
    shot = photo(np.full((8, 8, 3), stored, np.uint8), format="PNG", icc_profile=profile)
    assert shot.pixels()[0, 0].tolist() == pytest.approx(srgb, abs=4)


def test_an_srgb_or_broken_profile_changes_no_pixel():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (srgb, b"not a profile"):
        assert (photo(scene(0), format="PNG", icc_profile=profile).pixels() == scene(0)).all()


def test_spaces_that_are_named_without_a_profile():
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {1: "R03"}}
    assert photo(scene(0), exif=exif).header.profile == ADOBE_RGB
    heic = photo(scene(0), format="HEIF", color_primaries=12, save_nclx_profile=True)
    assert heic.header.profile == DISPLAY_P3


def test_linear_light_round_trip():
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert to_linear(levels)[11, 12] == pytest.approx(0.5029, abs=1e-4)  # 188 is half of white
    assert (from_linear(to_linear(levels)) == levels).all()


def test_sixteen_bits_are_scaled_and_transparency_is_white():
    assert photo(np.full((4, 4), 32896, np.uint16), format="PNG").pixels()[0, 0, 0] == 128
    assert (photo(np.zeros((4, 4, 4), np.uint8), format="PNG").pixels() == 255).all()


def test_settings_and_their_difference_in_stops():
    settings = photo(scene(0), exposure=(1 / 100, 4.0, 200)).header.settings
    assert settings == Settings(exposure_s=0.01, f_number=4, iso=200)
    assert settings.brighter_than_ev(Settings(exposure_s=0.005, f_number=8, iso=400)) == 2
    assert settings.brighter_than_ev(Settings()) is None
    assert photo(scene(0), exposure=(0, 0, 0)).header.settings == Settings()


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_named(tmp_path, format):
    data = encode(scene(0), format)
    (tmp_path / "cut.img").write_bytes(data[: len(data) // 2])
    with pytest.raises(UnglassError, match=r"cut\.img is (cut short|not a JPEG)"):
        read_image(tmp_path / "cut.img")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [("a.jpg", b"", "is empty"), ("a.jpg", b"<html>", "is not a JPEG"), ("a.nef", b"x", "damaged")],
)
def test_what_is_no_picture_is_named(name, data, cause):
    with pytest.raises(UnglassError, match=f"{name} .*{cause}"):
        Photo(name, data).pixels()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UnglassError, match=r"gone\.jpg cannot be opened"):
        read_image(tmp_path / "gone.jpg")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), min_size=1, max_size=4))
@example([(72, 2)])  # In a TIFF, the strips' offsets become text,
@example([(72, 16)])  # or a number past any file's end.
def test_damage_gives_a_picture_or_a_message(format, damage):
    data = bytearray(encode(scene(0, (32, 24)), format, 6, (0.01, 4.0, 200)))
    for position, value in damage:
        data[position] = value
    try:
        assert Photo("a.jpg", bytes(data)).pixels(64).shape[2] == 3
    except UnglassError as error:
        assert "a.jpg" in str(error)  # noqa: PT017


@pytest.mark.parametrize("tag", [Base.Make, Base.Model, Base.Software, Base.Artist])
def test_a_damaged_tag_does_not_turn_the_picture(tag):
    exif = Image.Exif()
    exif[tag] = "sound"
    data = encode(scene(0, (32, 24)), orientation=6, exposure=(0.01, 4.0, 200), exif=exif)
    as_text, overlong = (struct.pack(">HHI", tag, *kind) for kind in ((2, 6), (3, 2**24)))
    assert as_text in data
    header = Photo("a.jpg", data.replace(as_text, overlong)).header
    assert (header.size, header.settings.iso) == ((24, 32), 200)


@needs_data
def test_ordinary_files_have_their_stated_sizes():
    rows = list(csv.DictReader((ORDINARY / "SOURCE.tsv").open(), delimiter="\t"))
    assert len(rows) == 20
    for row in rows:
        width, height = map(int, re.match(r"(\d+)x(\d+)", row["expect"]).groups())
        image = read_image(ORDINARY / row["file"])
        assert (image.shape, image.dtype) == ((height, width, 3), np.uint8), row["file"]


@needs_data
def test_ordinary_files_look_as_stated():
    upright = read_image(ORDINARY / "Landscape_1.jpg")
    for code in (3, 6, 8):
        assert difference(read_image(ORDINARY / f"Landscape_{code}.jpg"), upright) < 5
    cmyk = read_image(ORDINARY / "cmyk.jpg")
    assert np.median(cmyk) < 30
    assert (cmyk[2, 2] > 200).tolist() == [True, False, False]
    assert read_image(ORDINARY / "grey16.png").mean() == pytest.approx(127.5, abs=2)
    assert difference(read_image(ORDINARY / "palette.png"), read_image(ORDINARY / "rgba.png")) < 3

    # The published matrix from linear Display P3 to sRGB.
    to_srgb = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
    path = ORDINARY / "iphone13mini_gainmap_p3.jpg"
    stored = np.asarray(Image.open(path))
    expected = from_linear(to_linear(stored) @ to_srgb.T)
    assert difference(read_image(path), expected) < 0.2 < 1 < difference(stored, expected)
