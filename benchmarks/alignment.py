"""Planted moves of up to 5% of the width and 2°, against SIFT with RANSAC. One thread."""

import time

import cv2
import numpy as np

from unglass.core.align import measure_alignment
from unglass.core.colour import to_gray
from unglass.core.geometry import apply, compose, landmarks

from .plants import moved
from .real import pairs

MOVES_EACH = 4


def unglass(blended, transmission):
    alignment = measure_alignment(blended, transmission)
    return alignment.matrix if alignment and alignment.is_precise else None


def sift(blended, transmission):
    detector = cv2.SIFT.create()
    (here, a), (there, b) = (detector.detectAndCompute(i, None) for i in (transmission, blended))
    if min(len(here), len(there)) < 4:
        return None
    matches = [m for m, n in cv2.BFMatcher().knnMatch(a, b, k=2) if m.distance < 0.75 * n.distance]
    if len(matches) < 4:
        return None
    source = np.float32([here[m.queryIdx].pt for m in matches])
    target = np.float32([there[m.trainIdx].pt for m in matches])
    return cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=1.5)[0]


def main():
    cv2.setNumThreads(1)
    results = {}
    for seed, pair in enumerate(pairs()):
        blended, _, transmission = pair.pixels()
        blended, transmission = to_gray(blended), to_gray(transmission)
        rng, (height, width) = np.random.default_rng(seed), blended.shape
        own = {method: method(blended, transmission) for method in (unglass, sift)}
        for _ in range(MOVES_EACH):
            spoilt, planted = moved(
                transmission, rng.uniform(0, 0.05 * width), rng.uniform(-2, 2), rng
            )
            for method, offset in own.items():
                start = time.perf_counter()
                found = method(blended, spoilt)
                seconds, error = time.perf_counter() - start, np.nan
                if found is not None and offset is not None:
                    gaps = apply(compose(found, planted) - offset, landmarks((width, height)))
                    error = np.linalg.norm(gaps, axis=1).mean()
                results.setdefault((pair.set, method.__name__), []).append((error, seconds))
    for (name, method), rows in results.items():
        errors, seconds = np.array(rows).T
        print(
            "{}, {}, {} moves: median {:.3f} px, 95th percentile {:.3f}, worst {:.2f}; ".format(
                name, method, len(rows), *np.nanpercentile(errors, [50, 95, 100])
            )
            + f"over 1 px {np.sum(errors > 1)}, unmeasurable {np.isnan(errors).mean():.1%}, "
            f"{1000 * seconds.mean():.1f} ms"
        )
