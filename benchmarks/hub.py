"""`dataset build` and `dataset push` to the tests' stand-in Hub: at first, and after ten more.

It needs 45 GB free.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

from standins.hub import Hub
from unglass.capture import protocol
from unglass.capture.desk import Desk
from unglass.core.image import Photo
from unglass.core.parallel import parallel_map
from unglass.core.words import Backing, Role
from unglass.dataset.triplet import Triplet, new_id
from unglass.dataset.workspace import Workspace

from .harness import command
from .real import blended_triplet

FIRST, MORE, ROUNDS = 1000, 10, 3
SIZES = {"0.2 MP": (540, 400), "12 MP": (4032, 3024)}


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
                build_s, _ = command("dataset build nrd", environment)
                push_s, peak_mb = command("dataset push", environment)
                now = np.array([build_s + push_s, hub.received.total() / 1e6])
                first = now if first is None else first
                print(
                    f"{name}, {count:,} triplets: build {build_s:.1f} s, push {push_s:.1f} s in "
                    f"{peak_mb:.0f} MB, sent {now[1]:,.0f} MB; of the first time, "
                    "{:.1%} of the time and {:.1%} of the bytes".format(*now / first),
                    flush=True,
                )
            by_xet = environment | {"HF_HUB_DISABLE_XET": "0"}
            push_s, peak_mb = command("dataset push --repo lab/nrd", by_xet)
            print(f"{name}, all of it by Xet: {push_s:.1f} s in {peak_mb:.0f} MB", flush=True)


def _capture(desk, count, size):
    """Store triplets of distinct real scenes as a session does, until there are `count`."""

    def shoot(index):
        shots = blended_triplet(index, size)
        taken = {role: Photo("a.jpg", shot) for role, shot in zip(Role, shots, strict=True)}
        blank = Triplet(id="", location="Lab", backing=Backing.BLACK)
        return taken, desk.store.check(blank, taken)

    for shots, report in parallel_map(shoot, range(len(desk.triplets), count)):
        triplet = Triplet(id=new_id(), location="Lab", backing=Backing.BLACK)
        desk.add_triplet(triplet, [(r, new_id(), [photo]) for r, photo in shots.items()], report)
        if report.errors:
            desk.change([triplet], protocol.accept)
    desk.propose_scenes()
