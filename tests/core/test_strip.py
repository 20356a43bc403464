import io

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from kit import DATA, encode, needs_data, photo, scene
from unglass.core.colour import DISPLAY_P3
from unglass.core.errors import UnglassError
from unglass.core.image import Photo
from unglass.core.strip import stripped

XMP = b'<x GPano:FullPanoWidthPixels="4000" GPano:PoseHeadingDegrees="7" creator="SECRET"/>'


def telling(format, **options):
    exif = Image.Exif()
    exif[Base.Artist] = "SECRET"
    exif[IFD.Exif] = {Base.BodySerialNumber: "SECRET"}
    exif[IFD.GPSInfo] = {GPS.GPSAreaInformation: b"SECRET"}
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "SECRET")
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    options |= {"xmp": XMP, "comment": "SECRET", "pnginfo": text, "icc_profile": DISPLAY_P3}
    data = encode(scene(0), format, orientation=6, exif=exif, **options)
    assert b"SECRET" in data
    return Photo("a.img", data + b"SECRET" * (format in ("JPEG", "PNG")))


@pytest.mark.parametrize(
    ("format", "options"),
    [
        *((format, {}) for format in ("JPEG", "PNG", "HEIF", "WEBP", "TIFF")),
        ("JPEG", {"progressive": True}),
        ("JPEG", {"restart_marker_rows": 1}),
        ("JPEG", {"keep_rgb": True}),
        ("MPO", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
    ],
)
@pytest.mark.parametrize("turns", [0, 1])
def test_the_same_pixels_and_nothing_private(format, options, turns):
    source = telling(format, **options)
    data = stripped(source, turns)
    opened = Image.open(io.BytesIO(data))
    assert b"SECRET" not in data
    assert b"Heading" not in data
    assert opened.format == ("JPEG" if format in ("JPEG", "MPO") else "PNG")
    assert set(opened.getexif()) <= {Base.Orientation}
    assert opened.info["icc_profile"] == DISPLAY_P3
    assert (np.asarray(ImageOps.exif_transpose(opened)) == np.rot90(source.decode(), turns)).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_panorama_keeps_its_place_on_the_sphere(format):
    opened = Image.open(io.BytesIO(stripped(telling(format))))
    assert b'GPano:FullPanoWidthPixels="4000"' in opened.info["xmp"]


def test_compressed_pixels_are_copied():
    data = encode(scene(0), comment="x")
    assert stripped(Photo("a.jpg", data)).endswith(data[data.index(b"\xff\xdb") :])


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_truncated_file_is_refused(format):
    with pytest.raises(UnglassError, match=r"a\.img is cut short"):
        stripped(Photo("a.img", photo(scene(0), format=format).data[:-500]))


@needs_data
def test_ordinary_files_look_the_same_stripped():
    for path in (DATA / "ordinary-files").glob("*.*[!v]"):
        source = Photo.open(path)
        clean = Photo("clean", stripped(source))
        assert (clean.pixels() == source.pixels()).all(), path.name
        assert clean.header.settings.camera is None
        assert not Image.open(io.BytesIO(clean.data)).getexif().get_ifd(IFD.GPSInfo)
