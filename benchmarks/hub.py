"""`dataset build` and `dataset push` to the tests' stand-in Hub: at first, and after ten more.

It needs 45 GB free.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from standins.hub import Hub
from unglass.capture import protocol
from unglass.capture.desk import Desk
from unglass.core.colour import from_linear, to_linear
from unglass.core.image import Photo, read_image
from unglass.core.parallel import parallel_map
from unglass.core.words import Backing, Role
from unglass.dataset.triplet import Triplet, new_id
from unglass.dataset.workspace import Workspace

from .real import DATA

FIRST, MORE, ROUNDS = 1000, 10, 3
SIZES = {"0.2 MP": (540, 400), "12 MP": (4032, 3024)}
_COMMAND = """
import atexit
atexit.register(lambda: print(open("/proc/self/status").read()))
from unglass.dataset.cli import app
app()
"""


def main():
    for name, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, Hub(Path(folder, "hub")) as hub:
            desk = Desk(Workspace(Path(folder, "data")))
            environment = os.environ | hub.environment(Path(folder, "home"))
            environment["UNGLASS_WORKSPACE"] = str(desk.workspace.root)
            first = None
            for count in range(FIRST, FIRST + MORE * ROUNDS + 1, MORE):
                _capture(desk, count, size)
                hub.received.clear()
                build_s, _ = _run(environment, "build", "nrd")
                push_s, peak_mb = _run(environment, "push")
                now = np.array([build_s + push_s, hub.received.total() / 1e6])
                first = now if first is None else first
                print(
                    f"{name}, {count:,} triplets: build {build_s:.1f} s, push {push_s:.1f} s in "
                    f"{peak_mb:.0f} MB, sent {now[1]:,.0f} MB; of the first time, "
                    "{:.1%} of the time and {:.1%} of the bytes".format(*now / first),
                    flush=True,
                )
            by_xet = environment | {"HF_HUB_DISABLE_XET": "0"}
            push_s, peak_mb = _run(by_xet, "push", "--repo", "lab/nrd")
            print(f"{name}, all of it by Xet: {push_s:.1f} s in {peak_mb:.0f} MB", flush=True)


def _run(environment, *words):
    """Return the seconds and the peak megabytes (on Linux) of the whole command."""
    began = time.perf_counter()
    command = [sys.executable, "-c", _COMMAND, *words]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    peak_kib = re.search(r"VmHWM:\s*(\d+)", done.stdout)[1]
    return time.perf_counter() - began, int(peak_kib) * 1024 / 1e6


def _capture(desk, count, size):
    """Store triplets of distinct real scenes as a session does, until there are `count`."""
    photos = sorted((DATA / "photos").rglob("*.*"))

    grain = np.random.default_rng(0).normal(0, 3.7, (*size[::-1], 1)).round().astype(np.int8)
    grain = grain.repeat(3, axis=2)

    def shoot(index):
        ahead, behind = (to_linear(_framed(photos[n])) for n in (index, -1 - index % 300))
        lights = 0.75 * ahead + 0.15 * behind, 0.15 * behind, 0.8 * ahead
        frames = (cv2.add(cv2.resize(from_linear(x), size), grain, dtype=cv2.CV_8U) for x in lights)
        shots = [cv2.imencode(".jpg", frame[..., ::-1])[1].tobytes() for frame in frames]
        taken = {role: Photo("a.jpg", shot) for role, shot in zip(Role, shots, strict=True)}
        blank = Triplet(id="", location="Lab", backing=Backing.BLACK)
        return taken, desk.store.check(blank, taken)

    for shots, report in parallel_map(shoot, range(len(desk.triplets), count)):
        triplet = Triplet(id=new_id(), location="Lab", backing=Backing.BLACK)
        desk.add_triplet(triplet, [(r, new_id(), [photo]) for r, photo in shots.items()], report)
        if report.errors:
            desk.change([triplet], protocol.accept)
    desk.propose_scenes()


def _framed(path):
    return np.asarray(ImageOps.fit(Image.fromarray(read_image(path)), (384, 288)))
