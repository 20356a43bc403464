"""`sweep` with nothing given: what it gains, whether it spares what has no glass, and its cost."""

import json
import math
import statistics
import tempfile
from pathlib import Path

import cv2
import numpy as np

from unglass.core.image import Photo, read_image
from unglass.core.metrics import psnr, ssim
from unglass.core.panorama import Panorama, Placement, read_panorama
from unglass.core.parallel import parallel_map
from unglass.core.sphere import degrees_apart, view
from unglass.dataset.resolve import resolve
from unglass.dataset.workspace import Workspace
from unglass.models.sweep.method import Sweep
from unglass.models.sweep.search import ENOUGH, likeliest_glass
from unglass.synth.spheres.run import synthesise_panoramas

from .harness import alone, side_by_side
from .real import DATA

PANORAMAS, ROOMS = DATA / "panoramas", DATA / "rooms"
SMALL = sorted(PANORAMAS.glob("jpeg/*_1k.jpg"))
HELD_OUT = SMALL[1::2]  # The method was developed on the others.
WITH_GLASS = PANORAMAS / "hdr/modern_buildings_2_1k.hdr"


def opened(path):
    return read_panorama(Photo.open(path))


def scored(case):
    name, panorama, truth, pose = case
    result = Sweep().clean(panorama)
    before, after, clean = (view(p, *pose) for p in (panorama.pixels, result.transmission, truth))
    scores = [metric(seen, clean) for metric in (psnr, ssim) for seen in (before, after)]
    return name, (*scores, degrees_apart(result.pose, pose) if result.pose else math.nan)


def score(label, cases):
    """Take names, panoramas, their truths and their poses."""
    rows = []
    for name, row in parallel_map(scored, cases):
        rows.append(row)
        print(f"  {name}: {described(*row)}", flush=True)
    *scores, errors = zip(*rows, strict=True)
    found, raised = np.isfinite(errors).sum(), sum(row[3] > row[2] for row in rows)
    means = described(*map(statistics.mean, scores), np.nanmax(errors))
    print(f"{label}: {means} at worst")
    print(f"  of {len(rows)}, glass was found in {found}, and SSIM rose in {raised}")


def described(psnr_before, psnr_after, ssim_before, ssim_after, error_deg):
    return (
        f"PSNR {psnr_before:.2f} to {psnr_after:.2f} dB ({psnr_after - psnr_before:+.2f}), "
        f"SSIM {ssim_before:.3f} to {ssim_after:.3f}, "
        + ("no glass found" if math.isnan(error_deg) else f"pose off by {error_deg:.2f}°")
    )


def synthesised(recipe):
    with tempfile.TemporaryDirectory() as folder:
        options = {"count": 12, "splits": "test", "workspace": Workspace(Path(folder))}
        made = synthesise_panoramas(HELD_OUT, recipe=recipe, **options)
        for number, sample in enumerate(resolve(made.path).samples):
            photos = sample.photos()
            truth = photos["transmission"].pixels()
            yield number, read_panorama(photos["blended"]), truth, sample.pose


def rooms():
    for name, glass in json.loads((ROOMS / "glass.json").read_text()).items():
        truth = read_image(ROOMS / f"transmission_layer/{name}.jpg")
        pose = glass["yaw_deg"], glass["pitch_deg"]
        yield name, opened(ROOMS / f"blended/{name}.jpg"), truth, pose


def no_glass():
    others = ("jpeg/*_4k.jpg", "hdr/*", "camera/*", "depth/*_rgb.png")
    known = {*SMALL[::2], *(path for glob in others for path in PANORAMAS.glob(glob))}
    for label, paths in (("development", known - {WITH_GLASS}), ("held out", HELD_OUT)):
        found = parallel_map(lambda p: (p.stem, likeliest_glass(opened(p)).evidence), paths)
        evidence = dict(found)
        changed = sum(value >= ENOUGH for value in evidence.values())
        name = max(evidence, key=evidence.get)
        print(
            f"no glass, {label}: {changed} of {len(paths)} changed; the most evidence is "
            f"{evidence[name]:.3f} ({name}), and {ENOUGH} is needed",
            flush=True,
        )
    glass = likeliest_glass(opened(WITH_GLASS))
    print(f"{WITH_GLASS.stem}: evidence {glass.evidence:.3f}, at a yaw of {glass.pose[0]:.1f}°")


def large():
    size = 8192, 4096
    pixels = cv2.resize(read_image(ROOMS / "blended/room0.jpg"), size)
    return lambda: Sweep().clean(Panorama(pixels, Placement(size, size)))


def main():
    for recipe in ("linear", "physical"):
        score(recipe, synthesised(recipe))
    score("rooms", rooms())
    no_glass()
    room = opened(ROOMS / "blended/room0.jpg")
    seconds = side_by_side({"sweep": lambda: Sweep().clean(room)}, rounds=3)["sweep"]
    print(f"2048×1024, with the search: {seconds:.1f} s")
    print("8192×4096: {:.1f} s, and {:.0f} MB at the peak".format(*alone(large)))
