"""`models train` and `models push` under every mishap, and with checkpoints that ask too much."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kit import triplet
from standins.hub import Hub
from standins.methods import lay_out
from unglass.models.checkpoint import FILES, Checkpoint

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, rlimits and /proc")

RUN = "unglass-data/runs/net"
SET = "set\x1b[2J"  # A terminal would obey this name.
TRAIN = f"train zeroshot {SET} --name=net --device=cpu --batch-size=2 --validate-every=2"
COMMANDS = {"train": f"{TRAIN} --steps=4", "push": "push net"}
each_command = pytest.mark.parametrize("command", COMMANDS)


class World:
    """A folder with a run that is half trained, and a Hub."""

    def __init__(self, root, hub, runner):
        self.template, self.hub, self._runner = root / "template", hub, runner
        self.folder, self.after = self.template, {}
        lay_out(self.folder / SET / "train", {str(n): triplet(n, (64, 48)) for n in range(3)})
        assert self.run(f"{TRAIN} --steps=2")[0][0] == 0
        for command in COMMANDS:
            self.enter(root / command)
            assert self.run(command)[0][0] == 0
            self.after[command] = self.product(command)

    def enter(self, folder):
        self.folder = shutil.copytree(self.template, folder)
        self.hub.repos.clear()

    def run(self, command, mishap=None):
        words = ["models", *COMMANDS.get(command, command).split()]
        print(json.dumps([str(self.folder), words, mishap]), file=self._runner.stdin, flush=True)
        endings = json.loads(self._runner.stdout.readline())
        for _, said in endings:
            assert "Traceback" not in said, said
            assert "\x1b" not in said
        return endings

    def product(self, command):
        if command == "push":
            return self.hub.repos and self.hub.files("models/ada/net")
        checkpoint = Checkpoint.read(self.folder / RUN)
        return checkpoint.config, checkpoint.weights, checkpoint.seen

    def litter(self):
        patterns = "**/*.partial", f"{RUN}/.*", "unglass-data/cache/push/*/"
        return [path for pattern in patterns for path in self.folder.glob(pattern)]


@pytest.fixture(scope="module")
def _world(tmp_path_factory):
    root, script = tmp_path_factory.mktemp("world"), Path(__file__).with_name("training_mishaps.py")
    words = [sys.executable, script]
    if os.geteuid() == 0:  # who could otherwise write to a read-only folder
        words = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *words]
    with Hub(root / "hub") as hub:
        more = hub.environment(root / "hf") | {"PYTHONPATH": str(script.parents[1])}
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        with subprocess.Popen(words, **pipes, env=os.environ | more, text=True) as runner:
            yield World(root, hub, runner)


@pytest.fixture
def world(_world, tmp_path):
    _world.enter(tmp_path / "here")
    return _world


@each_command
def test_after_a_kill_before_any_rename_there_is_a_whole_model_and_a_way_on(world, command):
    versions, kills = (world.product(command), world.after[command]), 0
    assert versions[0] != versions[1]
    while (ending := world.run(command, "kill")[0])[0] == -signal.SIGKILL:
        assert world.product(command) in versions
        kills += 1
    assert kills >= {"train": 4, "push": 1}[command]
    assert (ending[0], world.product(command), world.litter()) == (0, versions[1], [])


@each_command
def test_no_permission_and_a_full_disk_each_get_one_message(world, command):
    before = world.product(command)
    subprocess.run(["chmod", "-R", "a-w", world.folder / RUN], check=True)
    (world.folder / RUN).parent.chmod(0o555)
    endings = world.run(command)
    subprocess.run(["chmod", "-R", "u+w", world.folder], check=True)
    endings += world.run(command, "full disk")
    for (status, said), cause in zip(endings, ["Permission denied", "too large"], strict=True):
        assert (status, said.count("Error")) == (2, 1)
        assert said.splitlines()[-1].startswith("Error: unglass-data/")
        assert cause in said
    assert (world.product(command), world.litter()) == (before, [])
    assert (world.run(command)[0][0], world.product(command)) == (0, world.after[command])


@each_command
def test_a_signal_in_mid_write_gets_one_message(world, command):
    for mishap in ("ctrl-c", "sigterm"):  # A run gets the first among its steps, the second after.
        if command == "push":  # It renames only one file, so have that struck again.
            shutil.rmtree(world.folder.with_name("struck"), ignore_errors=True)
        [(status, said)] = world.run(command, mishap)
        assert (status, said.count("Stopped"), world.litter()) == (130, 1, [])
    assert (world.run(command)[0][0], world.product(command)) == (0, world.after[command])


@each_command
def test_of_two_at_once_the_second_is_refused(world, command):
    (status, _), (rival, said) = world.run(command, "rival")
    assert (status, rival, world.product(command)) == (0, 2, world.after[command])
    assert "Wait for" in said


def configured(**changes):
    def spoil(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return spoil


def newer(folder):
    configured(format_version=2)(folder)
    (folder / "seen.msgpack").unlink()


def nested(folder):
    (folder / "config.json").write_text('{"started_from":' * 100_000)


HOSTILE = {
    "newer": (newer, "format version 2"),
    "nested": (nested, "is damaged"),
    "no data": (configured(data={"stored": [1]}), "is damaged"),
    "too wide": (configured(network={"width": 4000}), "<= 128"),
    **{f"huge {n}": (lambda f, n=n: os.truncate(f / n, 10**10), "is over") for n in FILES},
}


@pytest.mark.parametrize("case", HOSTILE)
def test_a_hostile_checkpoint_is_refused_in_little_memory(world, case):
    spoil, cause = HOSTILE[case]
    spoil(world.folder / RUN)
    [(status, said)] = world.run(f"{TRAIN} --name=more --init=net", "little memory")
    assert (status, len(said.splitlines())) == (2, 1)
    assert cause in said
