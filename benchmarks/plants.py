"""Faults to plant in real triplets. Each takes I, B and T, and returns them spoilt."""

import cv2
import numpy as np

from unglass.core.colour import from_linear, to_linear


def moved(image, distance_px, degrees, rng):
    """Return the picture shifted in a random direction and turned, and the matrix of that."""
    height, width = image.shape[:2]
    matrix, angle = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1), rng.uniform(0, 7)
    matrix[:, 2] += distance_px * np.cos(angle), distance_px * np.sin(angle)
    options = {"flags": cv2.INTER_LANCZOS4, "borderMode": cv2.BORDER_REFLECT}
    return cv2.warpAffine(image, matrix, (width, height), **options), matrix


def shaken(image, rng, length_px=9):
    angle, kernel = rng.uniform(0, np.pi), np.zeros((15, 15), np.float32)
    for step in np.linspace(-length_px / 2, length_px / 2, 200):
        kernel[round(7 + step * np.sin(angle)), round(7 + step * np.cos(angle))] += 1
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def relit(image, stops):
    return from_linear(to_linear(image) * 2.0 ** np.asarray(stops))


def noisy(image, rng):
    """Return another shot of the same thing."""
    return (image + rng.normal(0.5, 2, image.shape)).clip(0, 255).astype(np.uint8)


def patched(blended, transmission, other_photo, rng, under_reflection=False):
    """Paste 1% of the frame into T: anywhere, or in the 5% of places where I − T is greatest.

    A patch is visible if it differs from what it covers by 20 levels on average.
    """
    height, width = transmission.shape[:2]
    side = round(np.sqrt(0.01 * height * width))
    added = (blended.astype(np.float32) - transmission).mean(axis=2)
    added = cv2.blur(added, (side, side), anchor=(0, 0))[: height - side, : width - side]
    places = np.argwhere(added >= np.quantile(added, 0.95 * under_reflection))
    while True:
        (y, x), source = rng.choice(places), other_photo()
        if min(source.shape[:2]) > side:
            top, left = (rng.integers(length - side) for length in source.shape[:2])
            patch, spoilt = source[top : top + side, left : left + side], transmission.copy()
            if cv2.absdiff(patch, spoilt[y : y + side, x : x + side]).mean() >= 20:
                spoilt[y : y + side, x : x + side] = patch
                return spoilt
