"""What a command cannot avoid, done by the libraries alone on as many threads.

Each function gets ready, and returns the work to time.
"""

import json
import os
import shutil
import subprocess
from collections import deque
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from unglass.capture.cameras.sim import SimCamera
from unglass.core.image import encode_png
from unglass.core.parallel import parallel_map
from unglass.core.words import Role
from unglass.dataset.triplet import Triplet

OUT = Path("floor")
_JPEG_95 = [cv2.IMWRITE_JPEG_QUALITY, 95]
_JPEG_95 += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


def decode(files):
    return lambda: _each(_decoded, _read(files))


def decode_and_copy(files):
    def job(item):
        _decoded(item[1])
        _write(*item)

    return lambda: _each(job, enumerate(_read(files)))


def decode_and_encode(files):
    def job(item):
        _write(item[0], cv2.imencode(".jpg", _decoded(item[1]), _JPEG_95)[1])

    return lambda: _each(job, enumerate(_read(files)))


def simulate(count):
    camera = SimCamera()

    def work():
        for index, role in enumerate(islice(cycle(Role), 3 * count)):
            camera.trigger(Triplet(id=str(index // 3), location=""), role)
            _write(index, data := camera.receive().photos[0].data)
            _decoded(data)

    return work


def parse(files):
    return lambda: [json.loads(data) for data in _read(files)]


def bare_table(files):
    import asyncio

    from textual.app import App
    from textual.widgets import DataTable

    async def work():
        async with App().run_test(size=(160, 48)) as pilot:
            await pilot.app.mount(table := DataTable())
            table.add_columns(*"123456789")
            table.add_rows([record["id"]] * 9 for record in parse(files)())
            await pilot.pause()

    return lambda: asyncio.run(work())


def detect():
    import gphoto2

    def work():
        gphoto2.Camera.autodetect()
        if shutil.which("adb"):
            subprocess.run(["adb", "devices"], capture_output=True)

    return work


def read_columns(dataset):
    from pyarrow import parquet

    from unglass.dataset.schema import COLUMNS, IMAGES

    columns = [name for name in COLUMNS if name not in IMAGES]
    return lambda: [parquet.ParquetFile(shard).read(columns) for shard in _shards(dataset)]


def decode_shards(dataset, columns=tuple(Role)):
    import pyarrow.parquet  # noqa: F401

    return lambda: _each(_decoded, _pictures(dataset, columns))


def unpack_shards(dataset):
    import pyarrow.parquet  # noqa: F401

    return lambda: _each(lambda item: _write(*item), enumerate(_pictures(dataset, Role)))


def synthesise(sources, each, dataset, count):
    """Decode `each` source for a sample, and encode and write pictures like the dataset's."""
    from unglass.dataset.schema import IMAGES

    pictures = [_decoded(data) for data in islice(_pictures(dataset, IMAGES), 300)]
    per_sample = 3 + (pictures[3].ndim == 2)
    samples = [pictures[n : n + per_sample] for n in range(0, len(pictures), per_sample)]

    def job(index):
        for number in range(each * index, each * (index + 1)):
            _decoded(sources[number % len(sources)].read_bytes())
        return b"".join(map(encode_png, samples[index % len(samples)]))

    def work():
        with (OUT / "all").open("wb") as file:
            file.writelines(parallel_map(job, range(count)))
            os.fsync(file.fileno())

    return work


def upload(folder, kind, patterns=None):
    from huggingface_hub import HfApi

    for stored in Path("hub").iterdir():  # or it would not be sent again
        stored.unlink()

    def work():
        repo = HfApi().create_repo("ada/floor", repo_type=kind).repo_id
        options = {"repo_type": kind, "allow_patterns": patterns}
        HfApi().upload_folder(repo_id=repo, folder_path=folder, **options)

    return work


def download(repo):
    from huggingface_hub import snapshot_download

    patterns = ["README.md", "*.jpg", "default/*"]
    return lambda: snapshot_download(
        repo, repo_type="dataset", allow_patterns=patterns, local_dir=OUT
    )


def bare_steps(count):
    """Take the `narrow` preset's steps on one batch that is already in memory."""
    from unglass.models.distill.method import METHOD
    from unglass.models.training.learner import Learner
    from unglass.models.training.machine import open_machine

    preset = METHOD.presets["narrow"]
    batch, side = preset.schedule.batch_size, preset.schedule.crop_px
    crops = np.random.default_rng(0).integers(0, 256, (2, batch, side, side, 3), np.uint8)

    def work():
        objective = METHOD.objective(METHOD.network(preset.network), "c3")
        with open_machine("cpu") as machine:
            learner = Learner(objective.student, objective, preset.schedule, machine, batch)
            for number in range(count):
                learner.step(number + 1, *crops)

    return work


def _each(job, items):
    deque(parallel_map(job, items), 0)


def _read(files):
    return (path.read_bytes() for path in Path().glob(files))


def _decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)


def _write(name, data):
    with (OUT / str(name)).open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _shards(dataset):
    return Path("unglass-data/datasets", dataset).glob("default/*.parquet")


def _pictures(dataset, columns):
    from pyarrow import parquet

    for shard in _shards(dataset):
        for batch in parquet.ParquetFile(shard).iter_batches(16, columns=list(map(str, columns))):
            yield from (cell["bytes"] for row in batch.to_pylist() for cell in row.values() if cell)
