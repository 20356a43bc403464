"""Timing, and inputs of a real camera's size."""

import io
import multiprocessing
import re
import shlex
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from unglass.capture.cameras.sim import SimCamera
from unglass.core.words import Backing, Role
from unglass.dataset.triplet import Triplet

# Once glibc has freed a block this large, it keeps smaller ones instead of unmapping them. Without
# that, page faults would slow scikit-image, SIFT and OpenCV's decoder by up to three times.
np.ones(30_000_000, np.uint8)
# A child's own count of its memory, since the one that its parent gets includes the parent's.
_COMMAND = """
import atexit
atexit.register(lambda: print(open("/proc/self/status").read()))
from unglass.{}.cli import app
app()
"""


def side_by_side(jobs, rounds=9):
    """Run the jobs in turn, again and again, and return the median seconds of each."""
    seconds = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def alone(job, *arguments):
    """Run a job in a fresh process, and return its seconds and peak megabytes (on Linux)."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, job, *arguments).result()


def _measured(job, *arguments):
    work = job(*arguments)  # A job does its imports, and returns the work to time.
    start = time.perf_counter()
    work()
    return time.perf_counter() - start, _peak_mb(Path("/proc/self/status").read_text())


def command(line, environment=None):
    """Run a command of unglass, and return its seconds and peak megabytes (on Linux)."""
    program, *words = shlex.split(line)
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _COMMAND.format(program), *words],
        env=environment,
        input="",
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - start
    if done.returncode > 1 or "Traceback" in done.stderr:  # 1 says that a check found faults.
        sys.exit(f"{line} failed: {done.stderr}")
    return seconds, _peak_mb(done.stdout)


def _peak_mb(status):
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def large_triplet(seed, size=(4032, 3024), **options):
    """Return I, B and T as JPEG: the simulator's, enlarged, with grain that makes them 4 MB."""
    camera, rng, shots = SimCamera(), np.random.default_rng(seed), []
    for role in Role:
        camera.trigger(Triplet(id=str(seed), location="", backing=Backing.BLACK), role)
        image = cv2.resize(camera.receive().photos[0].pixels(), size, interpolation=cv2.INTER_CUBIC)
        grain = rng.standard_normal((*size[::-1], 1), np.float32) * 3.7
        buffer = io.BytesIO()
        picture = Image.fromarray((image + grain).clip(0, 255).astype(np.uint8))
        picture.save(buffer, "JPEG", quality=95, **options)
        shots.append(buffer.getvalue())
    return shots
