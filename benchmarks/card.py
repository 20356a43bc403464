"""`capture import`: how many real triplets it groups rightly."""

import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from unglass.capture.importing import import_photos
from unglass.core.image import read_image
from unglass.dataset.workspace import Workspace

from .plants import moved, noisy, relit, shaken
from .real import DATA, HALF, pairs

SEEDS = 10
MISHAPS = (
    noisy,
    shaken,
    lambda image, rng: moved(image, 5, 0.2, rng)[0],
    lambda image, rng: relit(image, -1),
)


def main():
    real = [pair for pair in pairs() if pair.set == "SIR2"]
    series = [pair for pair in real if pair.part == "object"]
    cards = {
        "shuffled": lambda rng: [p.pixels() for p in rng.choice(real, 60, replace=False)],
        "Object in order": lambda rng: [
            p.pixels() for p in np.roll(series, -rng.integers(40))[:60]
        ],
        "mirror": lambda rng: [mirrored(p.pixels(), rng) for p in rng.choice(real, 60, False)],
    }
    for name, draw in cards.items():
        tallies = [trial(draw(rng), rng) for rng in map(np.random.default_rng, range(SEEDS))]
        total = sum(tallies, Counter())
        print(
            f"{name}, {HALF}, {SEEDS} cards of 60: {total['right']} right (worst card "
            f"{min(tally['right'] for tally in tallies)}), {total['doubted']} of them doubted; "
            f"{total['wrong, flagged']} wrong and flagged, {total['wrong, ok']} wrong and ok",
            flush=True,
        )


def mirrored(shots, rng):
    """Return the triplet as if B were a mirror's: brighter, and a little askew."""
    return shots[0], moved(relit(shots[1], 2), 15, rng.uniform(-1.5, 1.5), rng)[0], shots[2]


def trial(triplets, rng):
    with tempfile.TemporaryDirectory() as folder:
        truth = write_card(Path(folder, "card"), triplets, rng)
        done = import_photos(Path(folder, "card"), "Lab", workspace=Workspace(Path(folder, "data")))
    tally = Counter()
    for triplet in done.triplets:
        right = tuple(shot.files[0].name for shot in triplet.shots.values()) in truth
        tally["right" if right else f"wrong, {triplet.status}"] += 1
        tally["doubted"] += right and bool(triplet.doubts)
    return tally


def write_card(folder, triplets, rng, retakes=5, strays=5):
    """Mix in spoilt first takes, and strays of the same size. Return each triplet's right names."""
    shots = [(image, index) for index, images in enumerate(triplets) for image in images]
    for place in sorted(rng.choice(len(shots), retakes, replace=False), reverse=True):
        shots.insert(place, (rng.choice(MISHAPS)(shots[place][0], rng), None))
    for path in rng.choice(sorted((DATA / "photos").rglob("*.*")), strays, replace=False):
        place = rng.integers(len(shots))
        shots.insert(place, (cv2.resize(read_image(path), shots[place][0].shape[1::-1]), None))
    folder.mkdir()
    names = [f"IMG_{number:04}.JPG" for number in range(1, len(shots) + 1)]
    for name, (image, _) in zip(names, shots, strict=True):
        Image.fromarray(image).save(folder / name, quality=95)
    right = [name for name, (_, index) in zip(names, shots, strict=True) if index is not None]
    return {tuple(right[start : start + 3]) for start in range(0, len(right), 3)}
