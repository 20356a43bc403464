"""The README's commands as they are written, in a fresh clone with an environment of its own."""

import os
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from kit import BIN

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
FIRST, INSTALL, TOUR, PUBLISH, LOAD = re.findall(r"```\w+\n(.*?)```", README, re.DOTALL)


@pytest.fixture
def clone(tmp_path):
    """Its environment borrows this one's libraries, so that pip needs no network."""
    clone = tmp_path / "unglass"
    ignored = (ROOT / ".gitignore").read_text().replace("/", "").split()
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".git", *ignored))
    venv.create(clone / ".venv")
    [libraries] = clone.glob(".venv/lib/*/site-packages")
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (clone / ".venv/installed").touch()
    return clone


def test_a_new_user_gets_from_the_install_to_the_hub(clone, hub):
    demo = clone / "unglass-demo"
    (demo / "models").mkdir(parents=True)
    for own in ("models/__init__.py", "dataset.py"):
        (demo / own).write_text("raise SystemExit('The user has a module of this name.')")
    environment = os.environ | {
        "PATH": os.pathsep.join([str(clone / ".venv/bin"), str(BIN), os.environ["PATH"]]),
        "PYTHONPATH": str(demo),
        "PIP_PYTHON": str(clone / ".venv/bin/python"),
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards.
    }

    def typed(text, folder, interpreter=("sh", "-e")):
        options = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run([*interpreter, "-c", text], input="", **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    typed(INSTALL, clone)
    [package] = clone.glob(".venv/lib/*/site-packages/unglass")
    for part in ("capture", "core", "dataset", "models", "synth"):
        assert _files(package / part) == _files(clone / part)
        shutil.rmtree(clone / part)

    make_demo, make_test = FIRST.splitlines()
    assert make_test.startswith((ROOT / ".ci/run").read_text().splitlines()[-1])
    said = typed(make_demo, clone)
    commands = re.findall(r"^\w.*", TOUR, re.MULTILINE)
    assert re.findall(r"^\$ (.*)", said, re.MULTILINE) == commands
    page = (demo / "index.html").read_text(encoding="utf-8")
    assert (page.count("<section>"), page.count("<iframe")) == (len(commands), 2)
    assert "photo.jpg: cleaned.\npanorama.jpg: glass at yaw 0.0°" in page
    assert "Traceback" not in page

    typed(PUBLISH, demo)
    assert hub.repos["ada/nrd"].private
    assert typed(f"{LOAD}print(sum(data.num_rows.values()))", demo, ["python"]) == "12\n"


def _files(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if path.suffix != ".pyc"}
