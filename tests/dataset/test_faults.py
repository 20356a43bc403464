"""Every command of `dataset` and `synth` that writes, under every mishap and with hostile input."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from kit import encode, scene, triplet
from standins.hub import Hub
from unglass.dataset.card import Card

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, rlimits and /proc")

SETS = "unglass-data/datasets"
BLEND, SPHERE = "--name=b --size=16 --count=2 --splits=train", "--name=s --depth=3 --splits=train"
# The command, what it writes, and the options under which it wrote there before.
COMMANDS = {
    "build": ("dataset build d --from=set --splits=test", f"{SETS}/d", "--splits=train"),
    "push": ("dataset push d --repo=ada/new", None, None),
    "pull": ("dataset pull ada/old --name=p", f"{SETS}/p", "--split=train"),
    "pull and build": ("dataset pull eve/set --name=e", f"{SETS}/e", "--split=train"),
    "export": ("dataset export set/test --layout=nrd --out=out", "out", None),
    "audit": ("dataset audit set --split=test --html=a.html", "a.html", "--split=train"),
    "blend": (f"synth blend set {BLEND}", f"{SETS}/b", "--seed=1"),
    "360": (f"synth 360 hall.jpg {SPHERE}", f"{SETS}/s", "--seed=1"),
    "calibrate": ("synth calibrate five.csv --out=glass.toml", "glass.toml", None),
}
each_command = pytest.mark.parametrize("command", COMMANDS)


def read(path):
    """Return a file, a folder's files, or those that its card lists."""
    if not path.is_dir():
        return path.read_bytes() if path.exists() else None
    listed = ["README.md", *Card.read(path).files] if Card.marks(path) else None
    names = listed or [file.relative_to(path) for file in path.rglob("*.*")]
    return {name: (path / name).read_bytes() for name in names}


class World:
    """A folder in which every command has something to do, and a Hub."""

    def __init__(self, root, hub, runner):
        self.template, self.hub, self._runner = root / "template", hub, runner
        self.folder, self.after = self.template, cache(self._after)
        files = {}
        for seed, split in enumerate(["train", "test"]):
            for role, image in zip(("blended", "gt"), triplet(seed, (96, 72))[::2], strict=True):
                files[f"{split}/{role}/{seed}.jpg"] = encode(image)
        hub.write("eve/set", files)
        files = {f"set/{n.replace('gt', 'transmission_layer')}": data for n, data in files.items()}
        rows = [f"{name},{name}" for name in (*files, "hall.jpg")]
        files["five.csv"] = "\n".join(["blended,transmission", *rows]).encode()
        for name, data in (files | {"hall.jpg": encode(scene(7, (128, 64)))}).items():
            (self.template / name).parent.mkdir(parents=True, exist_ok=True)
            (self.template / name).write_bytes(data)
        earlier = [f"{line} {options}" for line, _, options in COMMANDS.values() if options]
        for line in ["dataset build old --from=set", "dataset push", *earlier]:
            assert self.run(line)[0][0] == 0

    def enter(self, folder):
        self.folder = shutil.copytree(self.template, folder)
        self.hub.repos.pop("ada/new", None)

    def run(self, command, mishap=None):
        words = COMMANDS.get(command, [command])[0].split()
        print(json.dumps([str(self.folder), words, mishap]), file=self._runner.stdin, flush=True)
        return json.loads(self._runner.stdout.readline())

    def product(self, command):
        if place := COMMANDS[command][1]:
            return read(self.folder / place)
        files = self.hub.files("ada/new") if "ada/new" in self.hub.repos else {}
        return {name: data for name, data in files.items() if name != ".gitattributes"}

    def _after(self, command):
        self.enter(self.template.with_name(command))
        assert self.run(command)[0][0] == 0
        return self.product(command)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("world")
    words = [sys.executable, Path(__file__).with_name("mishaps.py")]
    if os.geteuid() == 0:  # who could otherwise write to a read-only folder
        words = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *words]
    with Hub(root / "hub") as hub:
        options = {"env": os.environ | hub.environment(root / "hf"), "text": True}
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        with subprocess.Popen(words, **pipes, **options) as runner:
            yield World(root, hub, runner)


@pytest.fixture
def versions(world, command, tmp_path):
    """What the command would find, and what it would leave."""
    new = world.after(command)
    world.enter(tmp_path / "here")
    old = world.product(command)
    assert old != new
    return old, new


def complaint(said):
    """Return the one line that a command printed, besides a push's plan."""
    [line] = [line for line in said.splitlines() if not line.startswith(("To ", "It sends"))]
    return line


@each_command
def test_a_kill_before_any_rename_leaves_a_whole_version(world, command, versions):
    kills = 0
    while (ending := world.run(command, "kill")[0])[0] == -signal.SIGKILL:
        assert world.product(command) in versions
        kills += 1
    assert kills
    assert (ending[0], world.product(command)) == (0, versions[1]), ending[1]
    assert not list(world.folder.glob(f"{SETS}/*/**/*.partial"))


@each_command
def test_no_permission_a_full_disk_and_ctrl_c_each_get_one_message(world, command, versions):
    subprocess.run(["chmod", "-R", "a-w", world.folder], check=True)
    endings = world.run(command)
    subprocess.run(["chmod", "-R", "u+w", world.folder], check=True)
    endings += world.run(command, "full disk") + world.run(command, "ctrl-c")
    shutil.rmtree(world.folder.with_name("struck"))
    endings += world.run(command, "sigterm")
    assert [status for status, _ in endings] == [2, 2, 130, 130], endings
    causes = "Permission denied", "File too large", "Nothing is lost", "Nothing is lost"
    for (_, said), cause in zip(endings, causes, strict=True):
        assert cause in complaint(said)
    assert not endings[1][1].startswith("Error: File too large")  # It names the place.
    assert world.product(command) == versions[0]
    assert not list(world.folder.rglob("*.partial"))


@each_command
def test_of_two_runs_at_once_the_second_is_refused_or_does_no_harm(world, command, versions):
    (status, _), (rival, said) = world.run(command, "rival")
    assert (status, world.product(command)) == (0, versions[1])
    if command == "calibrate":  # It replaces whole files, and needs no lock.
        assert rival == 0
    else:
        assert rival == 2
        assert "Wait for it to end" in complaint(said)


def huge_png():
    def chunk(body):
        return (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)

    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 15_000, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, b"IDAT" + bytes(9), b"IEND"]))


def zipped(data, size=None, method=zipfile.ZIP_DEFLATED):
    def write(folder):
        with zipfile.ZipFile(folder / "x.zip", "w", method) as archive:
            for name in ("blended/1.png", "transmission_layer/1.png"):
                archive.writestr(name, data)
                archive.filelist[-1].file_size = size or len(data)
        return "x.zip"

    return write


def tar_that_grows(folder):
    member = tarfile.TarInfo("1.png")
    member.size = 900_000_000
    (folder / "x.tgz").write_bytes(zlib.compress(member.tobuf() + bytes(2**20), wbits=31))
    return "x.tgz"


def newer(folder):
    shutil.copytree(folder / SETS / "d", folder / "x")
    card, [shard] = folder / "x/README.md", (folder / "x").rglob("*.parquet")
    card.write_text(card.read_text().replace("format_version: 1", "format_version: 2"))
    metadata = {"unglass": '{"format_version": 2}'}
    pq.write_table(pq.read_table(shard).replace_schema_metadata(metadata), shard)
    return "x"


READERS = {
    "build": "dataset build new --from={}",
    "export": "dataset export {} --layout=nrd --out=out",
    "audit": "dataset audit {}",
    "blend": "synth blend {} --name=mixed",
    "360": "synth 360 {} --name=new",
    "calibrate": "synth calibrate {} --out=glass.toml",
}
DECODERS = "build", "export", "blend", "360"  # The other two count what they cannot read.
HOSTILE = {
    "zip that grows": (zipped(b"x", 900_000_000), "100 times its size", READERS),
    "zip that lies": (zipped(bytes(10**6), 100), "damaged", ["export"]),
    "bzip2": (zipped(b"x", method=zipfile.ZIP_BZIP2), "needs unzipping", ["export"]),
    "tar that grows": (tar_that_grows, "100 times its size", ["blend"]),
    "packed tar": (tar_that_grows, "Unpack it", ["build"]),
    "huge picture": (zipped(huge_png()), "250 megapixels", DECODERS),
    "newer format": (newer, "format version 2", READERS.keys() - {"360"}),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_hostile_input_is_refused_in_little_memory(world, tmp_path, case):
    world.enter(tmp_path / "here")
    write, cause, readers = HOSTILE[case]
    data = write(world.folder)
    for reader in readers:
        [(status, said)] = world.run(READERS[reader].format(data), "little memory")
        assert status == 2, said
        assert cause in complaint(said), reader


def test_a_huge_picture_is_a_finding_of_the_audit(world, tmp_path):
    world.enter(tmp_path / "here")
    data = zipped(huge_png())(world.folder)
    assert world.run(f"dataset audit {data} --html=b.html", "little memory")[0][0] == 1
    assert b"250 megapixels" in read(world.folder / "b.html")


def test_a_newer_format_is_not_pulled_pushed_or_replaced(world, tmp_path):
    world.enter(tmp_path / "here")
    folder = (world.folder / newer(world.folder)).rename(world.folder / SETS / "x")
    world.hub.write("eve/newer", {"README.md": (card := read(folder / "README.md"))})
    for line in ("dataset pull eve/newer", "dataset push x", "synth 360 hall.jpg --name=x"):
        [(status, said)] = world.run(line, "little memory")
        assert (status, "format version 2" in complaint(said)) == (2, True)
    assert read(folder / "README.md") == card


def test_a_name_cannot_command_the_terminal(world, tmp_path):
    world.enter(tmp_path / "here")
    (world.folder / "set/\x1b[2J.jpg").touch()
    for reader in ("build", "export", "blend"):
        [(_, said)] = world.run(READERS[reader].format("set") + " --count=1" * (reader == "blend"))
        assert ("?[2J.jpg" in said, "\x1b" in said) == (True, False), said


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_nothing_in_an_archive_lands_outside_the_export(world, tmp_path, kind):
    world.enter(tmp_path / "here")
    picture, path = world.folder / "hall.jpg", world.folder / f"x.{kind}"
    with (zipfile.ZipFile if kind == "zip" else tarfile.open)(path, "w") as archive:
        for name in ("../../blended/1.jpg", "../../transmission_layer/1.jpg"):
            (archive.write if kind == "zip" else archive.add)(picture, name)
    before = set(tmp_path.rglob("*"))
    assert world.run(f"dataset export x.{kind} --layout=nrd --out=out") == [[0, ""]]
    written = {path.relative_to(world.folder) for path in set(tmp_path.rglob("*")) - before}
    assert {path.parts[0] for path in written} == {"out"}
    assert sum(path.suffix == ".jpg" for path in written) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("dataset audit set --html=five.csv", "is no page"),
        ("dataset export set --layout=nrd --out=.", "a folder of its own"),
    ],
)
def test_an_output_in_the_wrong_place_is_refused(world, tmp_path, line, cause):
    world.enter(tmp_path / "here")
    [(status, said)] = world.run(line)
    assert (status, read(world.folder / "five.csv")) == (2, read(world.template / "five.csv"))
    assert cause in complaint(said)
