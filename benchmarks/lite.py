"""`lite`: its cost beside the codecs and `distill`, and what it does to photos with no glass."""

import io
import statistics
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from unglass.core.image import Photo, read_image
from unglass.core.metrics import psnr
from unglass.dataset.workspace import Workspace
from unglass.models.load import load_model
from unglass.models.removal.original import Original
from unglass.models.removal.remove import remove
from unglass.synth.blends import Blends

from .floors import JPEG_95
from .harness import alone, large_triplet, side_by_side
from .real import DATA

SIZES = {"12 MP": (4032, 3024), "50 MP": (8160, 6120)}
BATCH = 12


def codecs(data):
    """The quicker of Pillow and OpenCV, at the settings that `models remove` writes with."""
    saving = {"format": "JPEG", "quality": 95, "subsampling": 0}
    return {
        "Pillow": lambda: Image.open(io.BytesIO(data)).save(io.BytesIO(), **saving),
        "OpenCV": lambda: cv2.imencode(".jpg", cv2.imdecode(np.frombuffer(data, "B"), 1), JPEG_95),
    }


def removing(source, out):
    return lambda: remove(source, out)


def large(label, size, folder):
    data, lite = large_triplet(0, size)[0], load_model("lite")
    for number in range(BATCH):
        (folder / f"{number}.jpg").write_bytes(data)
    pixels, one = Photo("", data).pixels(), (folder / "0.jpg", folder / "out")
    jobs = {"removal": lambda: lite.predict(pixels), "file": removing(*one)}
    seconds = side_by_side(codecs(data) | jobs, 5)
    floor = min(seconds["Pillow"], seconds["OpenCV"])
    batch, batch_mb = alone(removing, folder, folder / "out")
    print(
        f"{label}: decoding and encoding {1000 * floor:.0f} ms; "
        + "; ".join(f"{n} {1000 * seconds[n]:.0f} ms ({seconds[n] / floor:.2f})" for n in jobs)
        + f", in {alone(removing, *one)[1]:.0f} MB; each of {BATCH} files "
        f"{1000 * batch / BATCH:.0f} ms ({batch / BATCH / floor:.2f}), in {batch_mb:.0f} MB"
    )


def against_distill():
    from unglass.models.distill.method import METHOD, PAPER
    from unglass.models.seen import Seen
    from unglass.models.trained import Trained, place

    network = place(METHOD.network(PAPER.network), "cpu").eval()  # Untrained, it costs the same.
    distill, lite = Trained("", PAPER.name, Seen(), METHOD, network), load_model("lite")
    picture = Photo("", large_triplet(0, (540, 400))[0]).pixels()
    distill.predict(picture[:64, :64])
    ours = side_by_side({"lite": lambda: lite.predict(picture)})["lite"]
    start = time.perf_counter()
    distill.predict(picture)
    theirs = time.perf_counter() - start
    print(f"540×400: {1000 * ours:.0f} ms against {theirs:.1f} s: {theirs / ours:.0f} times")


def clean_photos(folder):
    photos = Blends(DATA / "photos", workspace=Workspace(folder))
    unseen, lite = set(photos.digests("test")), load_model("lite")
    sets = {
        "held-out photos": [p.picture.origin for p in photos.photos if p.picture.digest in unseen],
        "T of Berkeley's test": DATA.glob("berkeley/test/transmission_layer/*"),
    }
    for name, paths in sets.items():
        scores = [min(60, psnr(lite.predict(t).transmission, t)) for t in map(read_image, paths)]
        print(
            f"{len(scores)} {name}: mean {statistics.mean(scores):.1f} dB, least "
            f"{min(scores):.1f}, {sum(score < 30 for score in scores)} under 30"
        )


def panorama_guess(folder):
    """Count what is taken for a panorama, of those without GPano and of photos cropped to 2:1."""
    spheres = [*DATA.glob("panoramas/jpeg/*"), *DATA.glob("rooms/blended/*")]
    photos = sorted(DATA.glob("photos/*/*"))[1::3]
    for name, paths in {"panoramas": spheres, "cropped photos": photos}.items():
        count = 0
        for picture in (Image.fromarray(read_image(path, 1024)) for path in paths):
            ImageOps.fit(picture, (picture.width, picture.width // 2)).save(folder / "a.png")
            count += bool(Original.open(folder / "a.png", None).panorama)
        print(f"{count} of {len(paths)} {name} are taken for panoramas")


def main():
    for label, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            large(label, size, Path(folder))
    against_distill()
    with tempfile.TemporaryDirectory() as folder:
        clean_photos(Path(folder))
        panorama_guess(Path(folder))
