"""Training crops from 12 MP pairs, against `datasets` with a transform. One thread each."""

import io
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from unglass.core.words import Role
from unglass.dataset.render import Config
from unglass.dataset.resolve import resolve
from unglass.dataset.workspace import Workspace
from unglass.dataset.writer import write_dataset
from unglass.models.training.crops import random_crop
from unglass.models.training.data import TrainingData

from .harness import large_triplet, side_by_side

PAIRS, VALIDATION, CROP_PX, BATCH = 16, 2, 224, 8
LAPS = 120  # the thesis's epochs
PAIR = {Role.BLENDED: "blended", Role.TRANSMISSION: "transmission_layer"}


def main():
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(folder)
        dataset = _build(Path(folder, "pairs"), workspace)
        options = {"crop_px": CROP_PX, "seed": 0, "workspace": workspace, "workers": 1}
        open_data = partial(TrainingData.open, [dataset], **options)
        start = time.perf_counter()
        plain, hasty = _datasets(dataset, Path(folder, "hf"))
        print(f"load_dataset, which is not counted below: {time.perf_counter() - start:.1f} s")

        def laps(count):
            batches = np.arange(count * PAIRS).reshape(-1, BATCH).tolist()
            assert sum(len(b.blended) for b in open_data().batches(batches, 1)) == count * PAIRS

        def from_cold(count):
            shutil.rmtree(workspace.cache, ignore_errors=True)
            laps(count)

        jobs = {
            "datasets with a transform": (partial(_lap, plain), 1),
            "datasets, decoding at a quarter": (partial(_lap, hasty), 1),
            "unglass, first pass": (partial(from_cold, 1), 1),
            f"unglass, {LAPS} passes with the first": (partial(from_cold, LAPS), LAPS),
            "unglass, after the first pass": (partial(laps, LAPS), LAPS),
        }
        seconds = side_by_side({name: job for name, (job, _) in jobs.items()}, rounds=3)
        rates = {name: PAIRS * count / seconds[name] for name, (_, count) in jobs.items()}
        base = rates["datasets with a transform"]
        for name, rate in rates.items():
            print(f"{name:<38}{rate:8.1f} crops/s {rate / base:7.1f}×")


def _build(folder, workspace):
    for seed in range(PAIRS + VALIDATION):
        shots = dict(zip(Role, large_triplet(seed), strict=True))
        for role, name in PAIR.items():
            path = folder / ("train" if seed < PAIRS else "val") / name / f"{seed}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(shots[role])
    return write_dataset(workspace.dataset("pairs"), resolve(folder).samples, [Config()]).path


def _datasets(folder, cache):
    """Return the train split with the usual transform, and with one that decodes less itself."""
    import datasets

    datasets.disable_progress_bars()
    data = datasets.load_dataset(str(folder), split="train", cache_dir=str(cache))
    data = undecoded = data.select_columns(list(map(str, PAIR)))
    for role in PAIR:
        undecoded = undecoded.cast_column(str(role), datasets.Image(decode=False))
    rng = np.random.default_rng(0)

    def usual(rows):
        crops = []
        for pair in zip(*rows.values(), strict=True):
            width, height = pair[0].size
            side = round(CROP_PX * width / rng.uniform(336, 768))
            x, y = rng.integers([width - side, height - side]).tolist()
            box = x, y, x + side, y + side
            crops.append([np.asarray(p.resize((CROP_PX,) * 2, Image.BOX, box)) for p in pair])
        return {"crops": crops}

    def quarter(cell):
        image = Image.open(io.BytesIO(cell["bytes"]))
        image.draft("RGB", (768, 576))
        return np.asarray(image)

    def hasty(rows):
        pairs = (tuple(map(quarter, pair)) for pair in zip(*rows.values(), strict=True))
        return {"crops": [random_crop(pair, CROP_PX, rng) for pair in pairs]}

    return data.with_transform(usual), undecoded.with_transform(hasty)


def _lap(data):
    for batch in np.random.default_rng(0).permutation(PAIRS).reshape(-1, BATCH):
        assert np.array(data[batch.tolist()]["crops"]).shape == (BATCH, 2, CROP_PX, CROP_PX, 3)
