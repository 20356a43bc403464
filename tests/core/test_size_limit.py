"""Pictures past the size limit are refused from their headers, in every format."""

import io
import os
import shutil
import struct
import subprocess
import sys
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile

from kit import dng, encode, scene
from spheres import exr, radiance
from unglass.core.errors import UnglassError
from unglass.core.hdr import read_hdr, stated_size
from unglass.core.image import Photo
from unglass.dataset.tree import read_tree

SMALL = scene(0, (96, 64))
LIGHT = (SMALL / 255).astype(np.float32)
# It may take 150 MB more than its imports did. One byte a pixel would be 256 MB.
CAPPED = """
import resource, sys
from pathlib import Path
import OpenEXR, rawpy
from unglass.core.errors import UnglassError
from unglass.core.hdr import is_hdr, read_hdr
from unglass.core.image import Photo

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 150_000_000,) * 2)
for name in sys.argv[1:]:
    try:
        photo = Photo.open(name)
        read_hdr(photo) if is_hdr(photo) else photo.pixels()
    except UnglassError as error:
        print(error)
"""


def swapped(data, layout, old, new):
    assert struct.pack(layout, *old) in data
    return data.replace(struct.pack(layout, *old), struct.pack(layout, *new))


def png(width, height):
    data = encode(SMALL, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


def webp(width, height):
    def chunk(kind, payload):
        return kind + len(payload).to_bytes(4, "little") + payload

    lossless = b"\x2f" + (width - 1 | height - 1 << 14).to_bytes(4, "little") + bytes(31)
    return chunk(b"RIFF", b"WEBP" + chunk(b"VP8L", lossless))


def tiff(data, width, height):
    buffer = io.BytesIO(data)
    with tifffile.TiffFile(buffer) as file:
        for name, value in {"ImageWidth": width, "ImageLength": height}.items():
            file.pages[0].tags[name].overwrite(value)
    return buffer.getvalue()


def claiming(width, height):
    """Return a small file of each format whose header states that size."""
    old, new = (96, 64), (width, height)
    last = [(0, 0, x - 1, y - 1) for x, y in (old, new)]
    return {
        "a.jpg": swapped(encode(SMALL), ">2H", old[::-1], new[::-1]),
        "a.png": png(*new),
        "a.webp": webp(min(width, 16_384), min(height, 16_384)),  # the most that it can state
        "a.bmp": swapped(encode(SMALL, "BMP"), "<2I", old, new),
        "a.tif": tiff(encode(SMALL, "TIFF"), *new),
        "a.heic": swapped(encode(SMALL, "HEIF"), ">2I", old, new),
        "a.avif": swapped(encode(SMALL, "AVIF"), ">2I", old, new),
        "a.dng": tiff(dng(SMALL), *new),
        "a.hdr": radiance(LIGHT).replace(b"-Y 64 +X 96", b"-Y %d +X %d" % new[::-1]),
        "a.exr": swapped(exr(RGB=LIGHT), "<4i", *last),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory that is enforced")
def test_every_format_is_refused_under_a_memory_cap(tmp_path):
    files = {f"{side}{n}": d for side in (16_000, 40_000) for n, d in claiming(side, side).items()}
    # Without compression, such a picture's file is itself more than the cap.
    uncompressed = [f"16000a.{suffix}" for suffix in ("bmp", "tif", "dng", "hdr", "exr")]
    files |= {f"whole{name}": files[name] for name in uncompressed}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        if name.startswith("whole"):
            os.truncate(tmp_path / name, 800_000_000)
    words = [sys.executable, "-c", CAPPED, *files]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    refusals = [f"{name} has more than 250 megapixels. Reduce it first." for name in files]
    assert (result.stdout.splitlines(), result.stderr) == (refusals, "")


@pytest.mark.parametrize("archive", [None, "zip", "tar"])
def test_a_dataset_s_picture_is_refused_before_it_is_read(tmp_path, monkeypatch, archive):
    for module in ("core.image", "dataset.tree"):
        monkeypatch.setattr(f"unglass.{module}.LARGE_FILE_BYTES", 0)
    (root := tmp_path / "set").mkdir()
    (root / "huge.png").write_bytes(png(20_000, 20_000).ljust(10_000_000, b"\0"))
    (root / "small.png").write_bytes(small := png(96, 64))
    huge, fine = read_tree(
        Path(shutil.make_archive(root, archive, root)) if archive else root
    ).values()
    assert fine.open().data == small
    tracemalloc.start()
    with pytest.raises(UnglassError, match=r"^huge\.png has more than 250 megapixels"):
        huge.open()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000


def test_the_limit_itself_is_allowed():
    assert Photo("a.png", png(20_000, 12_500)).header.size == (20_000, 12_500)
    with pytest.raises(UnglassError, match="more than 250 megapixels"):
        Photo("a.png", png(20_000, 12_501)).verify()


def test_a_large_file_of_a_small_picture_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("unglass.core.image.LARGE_FILE_BYTES", 0)
    for name, data in (claiming(96, 64) | {"a.webp": encode(SMALL, "WEBP")}).items():
        (tmp_path / name).write_bytes(data)
        photo = Photo.open(tmp_path / name)
        assert (photo.data, stated_size(photo)) == (data, (96, 64))


def test_a_strip_that_is_too_wide_for_opencv_gets_a_message():
    data = radiance(LIGHT).replace(b"-Y 64 +X 96", b"-Y 1 +X 2000000")
    with pytest.raises(UnglassError, match=r"a\.hdr"):
        read_hdr(Photo("a.hdr", data))
