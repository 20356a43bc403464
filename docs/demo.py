"""`make demo`: run the README's tour in a folder, and show what it did on one page."""

import base64
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from unglass.capture.cameras.sim import SimCamera
from unglass.core.image import encode_jpeg, read_image
from unglass.core.page import write_page
from unglass.core.words import Role
from unglass.dataset.resolve import resolve
from unglass.dataset.triplet import Triplet
from unglass.dataset.workspace import Workspace
from unglass.synth.spheres.options import Fixed
from unglass.synth.spheres.run import synthesise_panoramas

HERE = Path(__file__).resolve().parent
NEXT = """
Shot, built, audited and synthesised data, trained and scored models, and cleaned two pictures.
Open {page} to see each step.

Next:
  source .venv/bin/activate
  capture session --location Desk --camera sim    # shoot at the keyboard, on the simulator
  capture session --location Library              # shoot with your camera
  models remove YOUR.jpg --out clean --compare"""


@dataclass(frozen=True)
class Step:
    title: str
    command: str
    said: str
    seconds: float
    pictures: dict[str, str]  # JPEGs in base 64, by their paths
    pages: list[str]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _supply_pictures(folder)
    readme = (HERE.parent / "README.md").read_text(encoding="utf-8")
    tour = re.findall(
        r"^# (.+)\n(.+)", re.findall(r"(?s)## A tour.*?```sh(.*?)```", readme)[0], re.M
    )
    steps = [_run(title, command, folder) for title, command in tour]
    write_page(
        folder / "index.html", HERE / "demo.html.jinja", title="A tour of unglass", steps=steps
    )
    print(NEXT.format(page=folder / "index.html"))


def _supply_pictures(folder: Path) -> None:
    """Make what stands in for the user's own photo and panorama."""
    camera = SimCamera()
    camera.trigger(Triplet(id="c", location=""), Role.BLENDED)  # The id decides the scene.
    (folder / "photo.jpg").write_bytes(camera.receive().photos[0].data)
    with tempfile.TemporaryDirectory() as scratch:
        pane, workspace = Fixed(distance_m=0.3, yaw_deg=0), Workspace(scratch)
        made = synthesise_panoramas(count=1, recipe="linear", fixed=pane, workspace=workspace)
        [sample] = resolve(made.path).samples
        sample.pictures[Role.BLENDED].open().decode().save(folder / "panorama.jpg", quality=95)


def _run(title: str, command: str, folder: Path) -> Step:
    print(f"$ {command}", flush=True)
    program, *words = shlex.split(command)
    before, start = _files(folder), time.monotonic()
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *words],
        cwd=folder,
        env=os.environ | {"UNGLASS_WORKSPACE": "unglass-data", "PYTHONUTF8": "1"},
        input="",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    seconds, made = time.monotonic() - start, sorted(path for path, _ in _files(folder) - before)
    pages = [path.read_text(encoding="utf-8") for path in made if path.suffix == ".html"]
    if done.returncode and not pages:  # An audit that finds faults has done its job.
        sys.exit(done.stdout)
    jpegs = [p for p in made if p.suffix == ".jpg" and p.with_suffix(".compare.jpg") not in made]
    pictures = {
        path.relative_to(folder).as_posix(): _embedded(path)
        for path in jpegs
        if path.parent == jpegs[0].parent  # Of many triplets, the first is enough.
    }
    return Step(title, command, done.stdout.strip(), seconds, pictures, pages)


def _files(folder: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def _embedded(path: Path) -> str:
    return base64.b64encode(encode_jpeg(read_image(path, 1600))).decode()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
