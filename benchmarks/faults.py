"""How often a planted fault gets an error with the right code, and an untouched pair gets any."""

from collections import defaultdict
from functools import cache

import cv2
import numpy as np

from unglass.core.checks import check
from unglass.core.image import Photo, read_image
from unglass.core.parallel import parallel_map
from unglass.core.words import Backing, Role

from .plants import moved, noisy, patched, relit, shaken
from .real import DATA, pairs


@cache
def _photos():
    return sorted((DATA / "photos").rglob("*.*"))


def _trials(pair, rng):
    """Yield each trial's name, the code that it should get, and its I, B and T."""
    i, b, t = pair.pixels()
    limit_px = 0.002 * max(t.shape)

    def photo():
        return read_image(rng.choice(_photos()))

    def elsewhere(index, among):
        other = rng.choice([p for p in among if p.sample.scene != pair.sample.scene])
        return cv2.resize(other.pixels()[index], t.shape[1::-1])

    yield "untouched", None, (i, b, t)
    yield "shift of twice the limit", "misaligned", (i, b, moved(t, 2 * limit_px, 0, rng)[0])
    yield "patch in T", "motion", (i, b, patched(i, t, photo, rng))
    yield "patch under the reflection", "motion", (i, b, patched(i, t, photo, rng, True))
    yield "9 px shake in I", "blurred", (shaken(i, rng), b, t)
    yield "9 px shake in T", "blurred", (i, b, shaken(t, rng))
    yield "T 1 EV brighter", "exposure_drift", (i, b, relit(t, 1))
    yield "T 1 EV darker", "exposure_drift", (i, b, relit(t, -1))
    yield "I and T swapped", "swapped", (t, b, i)
    yield "T a duplicate of I", "duplicate", (i, b, i)
    yield "T of another scene", "different_scene", (i, b, elsewhere(2, pairs()))
    yield "T 0.6 EV redder than blue", "colour_drift", (i, b, relit(t, [0.3, 0, -0.3]))
    yield "glass left in for T", "no_reflection", (i, b, noisy(i, rng))
    if b is not None:
        wild = [other for other in pairs() if other.part == "wild"]
        yield "I and B swapped", "swapped", (b, i, t)
        yield "B and T swapped", "swapped", (i, t, b)
        yield "backing forgotten", "backing_missing", (i, noisy(i, rng), t)
        yield "B of another scene", "different_scene", (i, elsewhere(1, wild), t)
        yield "9 px shake in B", "blurred", (i, shaken(b, rng), t)
        yield (
            "mirror B, 3.6 EV up and 15 px off",
            None,
            (i, moved(relit(b, 3.6), 15, 0.5, rng)[0], t),
        )


def _as_file(image):
    return cv2.imencode(".bmp", image[..., ::-1])[1].tobytes()


def _outcomes(numbered):
    seed, pair = numbered
    outcomes = []
    for name, code, images in _trials(pair, np.random.default_rng(seed)):
        photos = {
            role: Photo(role, _as_file(image))
            for role, image in zip(Role, images, strict=True)
            if image is not None
        }
        report = check(photos, Backing.MIRROR if name.startswith("mirror") else Backing.BLACK)
        codes = [str(finding.code) for finding in report.errors]
        outcomes.append((name, code or "any", code in codes if code else bool(codes), codes))
    return outcomes


def main():
    hits, flagged = defaultdict(lambda: defaultdict(list)), []
    for pair, outcomes in zip(
        pairs(), parallel_map(_outcomes, list(enumerate(pairs()))), strict=True
    ):
        for name, code, hit, codes in outcomes:
            for column in (pair.set, pair.part, "all"):
                hits[name, code][column].append(hit)
            if name == "untouched" and hit:
                flagged.append(f"{pair.sample.id} ({', '.join(codes)})")
    columns = ("SIR2", "wild", "Berkeley", "all")
    print("| Trial | Error |", " | ".join(columns), "|")
    for (name, code), found in hits.items():
        cells = (f"{sum(f)}/{len(f)} {np.mean(f):.1%}" if (f := found[c]) else "" for c in columns)
        print(f"| {name} | `{code}` |", " | ".join(cells), "|")
    print("Untouched, with an error:", "; ".join(flagged))
