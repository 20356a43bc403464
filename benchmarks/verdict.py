"""The verdict on a triplet, against decoding its three files in full. One thread."""

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2

from unglass.core.checks import check_files
from unglass.core.colour import DISPLAY_P3
from unglass.core.words import Backing

from .harness import large_triplet, side_by_side

CASES = {
    "12 MP, sRGB": {},
    "12 MP, Display P3": {"icc_profile": DISPLAY_P3},
    "24 MP, sRGB": {"size": (6000, 4000)},
}


def main():
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        for seed, (name, options) in enumerate(CASES.items()):
            paths = [Path(folder, f"{letter}.jpg") for letter in "IBT"]
            for path, data in zip(paths, large_triplet(seed, **options), strict=True):
                path.write_bytes(data)
            _compare(name, *paths)


def _compare(name, blended, reflection, transmission):
    paths = blended, reflection, transmission
    command = [Path(sys.executable).with_name("capture"), "check", blended, transmission]
    seconds = side_by_side(
        {
            "decode": lambda: [cv2.imread(str(path)) for path in paths],
            "verdict": lambda: check_files(blended, transmission, reflection, Backing.BLACK),
            "command": lambda: subprocess.run(
                [*command, "--reflection", reflection], check=True, capture_output=True
            ),
        }
    )
    megabytes = sum(path.stat().st_size for path in paths) / 3e6
    times = ", ".join(f"{job} {1000 * time:.0f} ms" for job, time in seconds.items())
    ratio = seconds["verdict"] / seconds["decode"]
    print(f"{name}, {megabytes:.1f} MB a file: {times}; verdict ÷ decode {ratio:.2f}")
