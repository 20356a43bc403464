"""`synth blend`: each recipe beside its plain form, and the command beside its codecs."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from plain import recipes as plain_recipes
from unglass.core.image import encode_png, read_image
from unglass.synth.blends import Blends
from unglass.synth.recipes.mix import RECIPES

from .harness import side_by_side
from .real import DATA

PHOTOS = DATA / "photos"
COUNTS = {224: 2000, 512: 600}


def main():
    cv2.setNumThreads(1)
    for size in COUNTS:
        recipes(size)
    with tempfile.TemporaryDirectory() as folder:
        for size, count in COUNTS.items():
            command(size, count, Path(folder))


def recipes(size):
    paths = sorted(PHOTOS.rglob("*.jpg"))[::35]
    images = [cv2.resize(read_image(path), (size, size)) for path in paths]
    for name, recipe in RECIPES.items():
        draws = [recipe.draw(np.random.default_rng(index)) for index in range(len(images) // 2)]

        def each(render, draws=draws):
            for t, r, params in zip(images[::2], images[1::2], draws, strict=True):
                render(t, r, **params)

        renders = {"ours": recipe.render, "plain": getattr(plain_recipes, name)}
        seconds = side_by_side({key: partial(each, render) for key, render in renders.items()}, 5)
        ours, plain = (1000 * s / len(draws) for s in seconds.values())
        print(f"{name} at {size}: {ours:.2f} ms, plain {plain:.2f} ms, {plain / ours:.1f} times")


def command(size, count, workspace):
    blends, floors = Blends(PHOTOS, size=size), {"ours": [], "Pillow's defaults": []}
    paths = {photo.picture.digest: photo.picture.origin for photo in blends.photos}

    def run(workers):
        shutil.rmtree(workspace / "datasets", ignore_errors=True)
        words = ["blend", PHOTOS, "--name", "b", "--count", count, "--size", size]
        words += ["--workspace", workspace, "--workers", workers]
        cores = sorted(os.sched_getaffinity(0))[:workers]
        subprocess.run(
            [Path(sys.executable).with_name("synth"), *map(str, words)],
            check=True,
            capture_output=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )

    def codecs():
        """Time every tenth sample's decoding and encoding, and nothing between them."""
        for name, encode in zip(floors, (encode_png, _pillow_png), strict=True):
            seconds = 0
            for blend in map(blends.__getitem__, range(0, count, 10)):
                start = time.perf_counter()
                for photo in blend.synthesis["photos"].values():
                    read_image(paths[photo["digest"]])
                for image in (blend.blended, blend.reflection, blend.transmission):
                    encode(image)
                seconds += time.perf_counter() - start
            floors[name].append(10 * seconds)

    seconds = side_by_side({1: partial(run, 1), 2: partial(run, 2), "codecs": codecs}, 3)
    print(f"{count} blends of {size} px on one core: {seconds[1]:.2f} s")
    for name, times in floors.items():
        floor = np.median(times)
        print(f"  decoding and encoding, {name}: {floor:.2f} s; ratio {seconds[1] / floor:.2f}")
    print(f"  two workers: {seconds[2]:.2f} s, {seconds[1] / seconds[2]:.2f} times as fast")


def _pillow_png(image):
    Image.fromarray(image).save(io.BytesIO(), "PNG")
