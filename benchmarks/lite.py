"""`lite`: its cost beside `distill`, and what it does to photos with no glass."""

import statistics
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageOps

from unglass.core.image import Photo, read_image
from unglass.core.metrics import psnr
from unglass.dataset.workspace import Workspace
from unglass.models.load import load_model
from unglass.models.removal.original import Original
from unglass.synth.blends import Blends

from .harness import large_triplet, side_by_side
from .real import DATA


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
    against_distill()
    with tempfile.TemporaryDirectory() as folder:
        clean_photos(Path(folder))
        panorama_guess(Path(folder))
