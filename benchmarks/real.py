"""The real SIR2 and Berkeley pairs, in two halves that share no scene."""

import os
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from unglass.core.colour import from_linear, to_linear
from unglass.core.image import read_image
from unglass.core.words import Role
from unglass.dataset.resolve import resolve
from unglass.dataset.sample import Sample
from unglass.dataset.scenes import link_scenes, signature_of

DATA = Path(os.environ.get("UNGLASS_BENCH_DATA", Path(__file__).parents[2] / "shared" / "data"))
# Limits and methods are chosen on "tuning". Only "held-out" figures are reported.
HALF = os.environ.get("UNGLASS_BENCH_HALF", "held-out")
TUNING = {  # every other scene, by its number or folder
    "berkeley": "1 2 3 4 5 6 7 8 9 10 14 15 18 20 24 25 26 30 31 35 37 42 44 52 55 56 58 59 61 63 "
    "67 68 71 73 75 77 78 80 82 84 87 88 91 94 96 98 101 103 104 106 109 110",
    "wild": "1 2 6 7s 9 11 13 15 17 23s 25s 27 29 30 35 37 39 40s 42 44s 46s 49 50 52s 54 56s 58s "
    "61 63 65 67s 70 72 74 76s 78 81 82 84 86s 88s 91 93 95 97 99s 100 102 104 106 108",
    "object": "1 4 6 8 11 13 15 17 19 20",
    "postcard": "Focus Thick",  # These all show one scene.
}


@dataclass(frozen=True)
class Pair:
    sample: Sample
    part: str  # object, postcard, wild or berkeley

    @property
    def set(self):
        return "Berkeley" if self.part == "berkeley" else "SIR2"

    def pixels(self) -> list[np.ndarray | None]:
        """Return I, B and T."""
        photos = self.sample.photos()
        return [photos[role].pixels() if role in photos else None for role in Role]


@cache
def pairs(half=HALF):
    """Return one half. A scene with any of its pairs in `TUNING` is there as a whole."""
    if not (DATA / "sir2").is_dir():
        sys.exit("Set UNGLASS_BENCH_DATA to a folder that holds sir2/, berkeley/ and photos/.")
    samples = [s for name in ("berkeley", "sir2") for s in resolve(DATA / name).samples]
    samples = link_scenes(samples, [signature_of(sample.view) for sample in samples])
    every = [Pair(sample, sample.metadata.subset or "berkeley") for sample in samples]
    tuned = {p.sample.scene for p in every if p.sample.id.split("-")[2] in TUNING[p.part].split()}
    return [pair for pair in every if (pair.sample.scene in tuned) == (half == "tuning")]


def blended_triplet(index, size):
    """Return I, B and T as JPEG: two of the ordinary photos, enlarged and given grain."""
    ahead, behind = (to_linear(_framed(n)) for n in (index, -1 - index % 300))
    lights = 0.75 * ahead + 0.15 * behind, 0.15 * behind, 0.8 * ahead
    frames = (cv2.resize(from_linear(light)[..., ::-1], size) for light in lights)
    grainy = (cv2.add(frame, _grain(size), dtype=cv2.CV_8U) for frame in frames)
    return [cv2.imencode(".jpg", frame)[1].tobytes() for frame in grainy]


@cache
def photos():
    return sorted((DATA / "photos").rglob("*.*"))


def _framed(index):
    photo = read_image(photos()[index % len(photos())])
    return np.asarray(ImageOps.fit(Image.fromarray(photo), (384, 288)))


@lru_cache(1)
def _grain(size):
    grain = np.random.default_rng(0).normal(0, 3.7, (*size[::-1], 1))
    return grain.round().astype(np.int8).repeat(3, axis=2)
