import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from kit import DATA, difference, encode, needs_data, photo, scene
from spheres import exr, gpano, png16, radiance
from unglass.core.depth import filled, holds_distances, read_depth, unit_of
from unglass.core.errors import UnglassError
from unglass.core.gpano import write_gpano
from unglass.core.hdr import read_hdr
from unglass.core.image import Photo, encode_jpeg, encode_png
from unglass.core.panorama import NoPanoramaError, Placement, locate, read_panorama
from unglass.core.parallel import parallel_map
from unglass.core.sphere import directions
from unglass.core.strip import labelled

PICTURE = scene(0, (128, 64))
LIGHT = (PICTURE / 64).astype(np.float32)
WHOLE = Placement((128, 64), (128, 64))
HDR_FILES = {
    "a.hdr": radiance(LIGHT),
    "a.exr": exr(RGB=LIGHT),
    "half.EXR": exr(RGBA=np.dstack([LIGHT, LIGHT[..., 0]]).astype(np.float16)),
}


def test_a_picture_of_two_to_one_is_a_whole_sphere():
    panorama = read_panorama(photo(PICTURE, format="PNG"))
    assert (panorama.pixels == PICTURE).all()
    assert (panorama.placement, panorama.light) == (WHOLE, None)
    assert read_panorama(photo(PICTURE), max_size=50).pixels.shape == (25, 50, 3)


@pytest.mark.parametrize("name", HDR_FILES)
def test_hdr_keeps_its_light_and_its_colours(name):
    panorama = read_panorama(Photo(name, HDR_FILES[name]))
    assert panorama.light / panorama.exposure == pytest.approx(LIGHT, abs=0.02)
    assert 100 < panorama.pixels.mean() < 160


def test_exposure_follows_neither_the_unit_nor_the_sun():
    sunny = LIGHT * 1000
    sunny[5, 5], sunny[6, 6], sunny[7, 7] = np.inf, np.nan, -1
    plain, bright = (read_panorama(Photo("a.exr", exr(RGB=light))) for light in (LIGHT, sunny))
    assert difference(plain.pixels, bright.pixels) < 0.2
    assert np.isfinite(bright.light).all()
    assert bright.pixels[[5, 6, 7], [5, 6, 7], 0].tolist() == [255, 0, 0]
    assert not read_panorama(Photo("a.exr", exr(Y=0 * LIGHT[..., 0]))).pixels.any()


def test_damaged_exr_prints_nothing_among_the_results(capfd):
    def refuse(_):
        with pytest.raises(UnglassError, match="cut short"):
            read_hdr(Photo("a.exr", HDR_FILES["a.exr"][:-500]))

    list(parallel_map(refuse, range(40), workers=4))
    print("result")
    assert capfd.readouterr().out == "result\n"


@pytest.mark.parametrize("name", ["a.hdr", "a.exr"])
@pytest.mark.parametrize("length", [0, 1, 20, -500])
def test_hdr_that_is_cut_short_is_refused_by_name(name, length):
    with pytest.raises(UnglassError, match=f"{name} is (cut short|empty)"):
        read_panorama(Photo(name, HDR_FILES[name][:length]))


@pytest.mark.parametrize("written_at", [1, 3])
def test_a_cropped_sphere_goes_to_its_place_also_if_it_was_resized(written_at):
    xmp = gpano(*np.array([(200, 100), (128, 64), (150, 10)]) * written_at)
    source = photo(PICTURE, xmp=xmp)
    panorama = read_panorama(source)
    expected = np.zeros((100, 200, 3), np.uint8)
    expected[10:74, :128] = source.pixels()
    assert (panorama.pixels == np.roll(expected, 150, axis=1)).all()
    assert (panorama.placement.crop(panorama.pixels) == source.pixels()).all()
    looks = directions(np.array([149, 151, 76, 78, 0, 0]), np.array([40] * 4 + [9, 11]), (200, 100))
    assert panorama.placement.covers(looks).tolist() == [False, True, True, False, False, True]
    assert locate(source, max_size=100) == Placement((100, 50), (64, 32), (75, 5))


def test_a_band_that_calls_itself_full_lies_about_the_horizon():
    band = photo(PICTURE[:20], xmp=gpano((128, 20), (128, 20), (0, 0)))
    assert locate(band) == Placement((128, 64), (128, 20), (0, 22))


@needs_data
def test_a_real_sphere_that_was_resized_after_its_gpano():
    placement = locate(Photo.open(DATA / "panoramas/camera/stest_cropped.jpg"))
    assert placement == Placement((3054, 1527), (3054, 1029), (0, 358))  # 480 × 3054 / 4096


@pytest.mark.parametrize(
    ("xmp", "message"),
    [
        (b"", r"shot\.jpg \(128×40\) is no 360° panorama"),
        (gpano((128, 64), (128, 40), (0, 0), "cylindrical"), "is no 360° panorama"),
        (gpano((0, 0), (0, 0), (0, 0)), "is no 360° panorama"),
        (gpano((128, 64), (128, 64), (0, 0)), "cropped since"),
        (gpano((128_000, 64_000), (128, 40), (0, 0)), "sphere of more than 250 megapixels"),
    ],
)
def test_what_is_no_sphere_is_refused(xmp, message):
    with pytest.raises(UnglassError, match=message):
        locate(photo(PICTURE[:40], xmp=xmp))


def test_a_phone_photo_of_18_to_9_is_no_panorama():
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.FocalLength: 4.2}
    wide = scene(1, (640, 320))
    with pytest.raises(NoPanoramaError):
        locate(photo(wide, exif=exif))
    assert locate(photo(np.hstack([wide, wide[:, ::-1]])[:, ::2], exif=exif)).is_whole


@pytest.mark.parametrize("encoder", [encode_jpeg, encode_png])
def test_written_gpano_is_xml_that_readers_find(encoder):
    placement = Placement((200, 100), (128, 64), (150, 10))
    data = labelled(encoder(Image.fromarray(PICTURE)), xmp=write_gpano(placement.gpano))
    fields = ElementTree.fromstring(Image.open(io.BytesIO(data)).info["xmp"])[0][0].attrib
    assert fields["{http://ns.google.com/photos/1.0/panorama/}CroppedAreaLeftPixels"] == "150"
    assert read_panorama(Photo("a", data)).placement == placement


def holed(value, hole, dtype=np.float32):
    values = np.full((64, 128), value, dtype)
    values[0, 0] = hole
    return values


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("matterport.exr", exr(RGB=np.dstack([holed(2.5, 1e10)] * 3))),
        ("z.exr", exr(Z=holed(2.5, np.inf))),
        ("floats.tif", encode(holed(2.5, np.nan), "TIFF")),
        ("depth.png", png16(holed(2500, 0))),
        ("depth.png", png16(holed(1280, 65535))),
        ("camera_1_domain_depth.png", png16(holed(1280, 0))),
        ("structured3d_1_depth.png", png16(holed(2500, 65535))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_convention_gives_metres(name, data):
    assert holds_distances(Photo(name, data))
    assert read_depth(Photo(name, data), WHOLE) == pytest.approx(holed(2.5, 0))


@pytest.mark.parametrize("other", [0, 60_000])
def test_a_unit_in_doubt_is_asked_for(other):
    values = holed(1280, 65535)
    values[9, 9] = other
    doubtful = Photo("a.png", png16(values))
    with pytest.raises(UnglassError, match=r"a\.png could be .* --depth-unit mm"):
        unit_of(doubtful)
    metres = [read_depth(doubtful, WHOLE, unit)[5, 5] for unit in ("mm", "1/512")]
    assert metres == pytest.approx([1.28, 2.5])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encode(PICTURE[..., 0], "PNG"), "holds no distances"),
        (png16(np.ones((64, 64))), "not the shape of its panorama"),
        (png16(np.zeros((64, 128))), "no known depth"),
    ],
    ids=["8 bits", "square", "empty"],
)
def test_what_is_no_depth_map_is_refused(data, message):
    with pytest.raises(UnglassError, match=message):
        read_depth(Photo("a.png", data), WHOLE)


def test_the_map_of_a_cropped_sphere_lies_where_its_picture_does():
    band = Placement((128, 64), (128, 20), (0, 30))
    metres = read_depth(Photo("a.png", png16(np.full((10, 64), 2000))), band)
    assert metres[:, 0] == pytest.approx([0] * 15 + [2] * 10 + [0] * 7)


def test_a_hole_takes_what_lies_around_it():
    values = np.repeat(np.float32([[1, 3]]), 50, axis=1).repeat(50, axis=0)
    holes = values.copy()
    holes[10:20, 10:20] = holes[30:40, 75:90] = 0
    assert filled(holes) == pytest.approx(values, abs=0.01)
