"""`synth 360` with a 90° pane against decoding and encoding its pictures. One thread."""

import shutil
import statistics
import tempfile
from pathlib import Path

import cv2
import numpy as np

from unglass.core.hdr import read_hdr
from unglass.core.image import Photo, encode_jpeg, encode_png, read_image
from unglass.dataset.resolve import resolve
from unglass.dataset.workspace import Workspace
from unglass.synth.spheres.options import Fixed
from unglass.synth.spheres.run import synthesise_panoramas

from .harness import side_by_side
from .real import DATA

PANORAMAS = DATA / "panoramas"
SIZE = 4096, 2048
PANE = Fixed(fov_deg=90, vertical_fov_deg=90)


def decode(path):
    if path.suffix == ".png":
        return cv2.imread(path, cv2.IMREAD_UNCHANGED)
    return read_hdr(Photo.open(path)) if path.suffix == ".hdr" else read_image(path)


def compare(label, paths, workspace, rounds=3, **options):
    """Time the whole function, contact sheet included. No panorama is used twice."""

    def ours():
        shutil.rmtree(workspace.root, ignore_errors=True)
        return synthesise_panoramas(paths, fixed=PANE, workspace=workspace, workers=1, **options)

    def floor():
        for path in [*paths, *maps]:
            decode(path)
        for picture in pictures:
            encode_png(picture)

    maps = [options["depth"]] if isinstance(options.get("depth"), Path) else []
    pictures = [
        np.asarray(picture.open().decode())
        for sample in resolve(ours().path).samples
        for picture in (*sample.pictures.values(), sample.mask)
    ]
    seconds = side_by_side({"ours": ours, "floor": floor}, rounds)
    whole, least = (total / len(paths) for total in seconds.values())
    print(f"{label}: {whole:.2f} s a sample against {least:.2f} s: {whole / least:.2f} times")


def enlarged(name, target, interpolation=cv2.INTER_CUBIC):
    image = cv2.imread(PANORAMAS / name, cv2.IMREAD_UNCHANGED)
    cv2.imwrite(target, cv2.resize(image, SIZE, interpolation=interpolation).clip(0))
    return target


def turned_copies(folder, count):
    sources = sorted(PANORAMAS.glob("jpeg/*_4k.jpg"))
    for number in range(count):
        turned = np.roll(read_image(sources[number % len(sources)]), 64 * number, axis=1)
        (path := folder / f"{number}.jpg").write_bytes(encode_jpeg(turned))
        yield path


def main():
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        folder, workspace = Path(name), Workspace(Path(name) / "data")
        one = [PANORAMAS / "jpeg/veranda_4k.jpg"]
        compare("1 JPEG, linear, a flat wall", one, workspace, recipe="linear", depth=3)
        compare("1 JPEG, physical, a relief", one, workspace)
        compare("12 JPEGs, physical, a relief", [*turned_copies(folder, 12)], workspace, rounds=1)
        room = "depth/structured3d_03122_554516"
        depth = enlarged(f"{room}_depth.png", folder / "depth.png", cv2.INTER_NEAREST)
        picture = enlarged(f"{room}_rgb.png", folder / "room.jpg")
        compare("1 JPEG, physical, a depth map as large", [picture], workspace, depth=depth)
        hdr = enlarged("hdr/leadenhall_market_1k.hdr", folder / "market.hdr")
        compare("1 HDR, physical, a relief", [hdr], workspace)
        for recipe in ("linear", "physical"):
            made = synthesise_panoramas(PANORAMAS / "jpeg", recipe=recipe, workspace=workspace)
            reports = [sample.report for sample in resolve(made.path).samples]
            psnr, ssim = (statistics.mean(getattr(r, m) for r in reports) for m in ("psnr", "ssim"))
            print(f"{recipe}, {made.count} panoramas: input PSNR {psnr:.2f} dB, SSIM {ssim:.3f}")
