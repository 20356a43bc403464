"""What each command that writes leaves and says when it is killed, stopped or cannot write."""

import os
import select
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from kit import capture, encode, triplet
from unglass.capture.desk import Desk
from unglass.capture.importing import import_photos
from unglass.capture.tui.review import ReviewApp
from unglass.core.image import Photo
from unglass.core.words import Backing

termios = pytest.importorskip("termios")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and a pty")

RIG = ["--location=Lab", "--backing=black"]
COMMANDS = {
    "session": ["session", *RIG, "--camera=sim", "--count=1", "--no-tui"],
    "import": ["import", "card", *RIG],
    "review": ["review"],
}
ON_SCREEN = {"review": ["review"], "tui": ["session", *RIG, "--camera=sim", "--glass-mm=5"]}
HANG_UP = None
SWAP_I_AND_B = [(b"Triplet passed", b"s"), (b"Swap which", b"\r")]
FULL = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
# The signal comes in the middle of a change, as a shot is about to take its role.
SIGNAL = """
import os, signal
from unglass.core import files

def move(source, target, real=files.move):
    if target.name == "blended.jpg":
        files.move = real
        os.kill(os.getpid(), signal.{})
    real(source, target)

files.move = move
"""
# They come once the shutter has fired, and before the camera has handed the shot over.
SIGNALS_IN_A_SHOT = """
import os, signal, time
from textual.drivers import _writer_thread
from unglass.capture.cameras.sim import SimCamera

def trigger(*arguments, real=SimCamera.trigger):
    real(*arguments)
    os.write(1, b"Click")
    for name in {}:
        time.sleep(0.2)
        os.kill(os.getpid(), signal.Signals[name])
    time.sleep(0.3)

SimCamera.trigger = trigger
_writer_thread.MAX_QUEUED_WRITES = 1  # On a large screen, live view fills the real queue at once.
"""


@pytest.fixture
def earlier(workspace, tmp_path):
    """The shots of a triplet that is stored already. Another one waits on a card."""
    (tmp_path / "card").mkdir()
    for number, image in enumerate(triplet(1)):
        (tmp_path / "card" / f"IMG_{number}.jpg").write_bytes(encode(image))
    return set(capture(workspace, triplet(0)).triplet.shots.values())


def suffer(workspace, command, fault="", cues=SWAP_I_AND_B, size=(30, 100)):
    """Run a command, and return its exit status and all that it said.

    A full screen gets a terminal, and `cues` are what to wait for there and what to type.
    """
    script = f"{fault}\nfrom unglass.capture.cli import app\napp()"
    # Root may write anywhere, unless it gives that up.
    mortal = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    words = [*mortal, sys.executable, "-B", "-c", script, *(COMMANDS | ON_SCREEN)[command]]
    keyboard, terminal = os.openpty()
    termios.tcsetwinsize(terminal, size)
    cues, said = [*cues] if command in ON_SCREEN else [], b""
    with subprocess.Popen(
        [*words, "--workspace", workspace.root],
        cwd=workspace.root.parent,
        stdin=terminal if command in ON_SCREEN else subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        deadline = time.monotonic() + 60
        with suppress(OSError), os.fdopen(keyboard, "r+b", 0) as screen:  # until it hangs up
            while select.select([screen], [], [], max(0, deadline - time.monotonic()))[0]:
                said += screen.read(2**16)
                if cues and cues[0][0] in said:
                    if (keys := cues.pop(0)[1]) is HANG_UP:
                        break
                    screen.write(keys)
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
        process.kill()
    assert not cues, said[-2000:]
    assert b"Traceback" not in said, said[-4000:]
    return process.returncode, said.decode(errors="replace")


def stored(workspace, earlier):
    """Return the triplets, once it is sure that each recorded shot is on disk and in its role."""
    desk = Desk(workspace)
    assert not desk.store.damaged
    for one in desk.triplets.values():
        for role, shot in one.shots.items():
            assert Photo.open(desk.store.path(one, role)).digest == shot.files[0].digest
    assert any(set(one.shots.values()) == earlier for one in desk.triplets.values())
    return list(desk.triplets.values())


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("cause", ["File too large", "Permission denied"])
def test_a_disk_that_takes_nothing(workspace, earlier, command, cause):
    before, full = stored(workspace, earlier), cause == "File too large"
    for path in [] if full else [workspace.root, *workspace.root.rglob("*")]:
        path.chmod(0o555)
    cues = [*SWAP_I_AND_B, (cause.split()[-1].encode(), b"q")]
    status, said = suffer(workspace, command, FULL * full, cues)
    assert stored(workspace, earlier) == before
    assert not list(workspace.root.rglob("*.partial"))
    if command == "review":  # It stays open, for the key to be pressed again.
        assert status == 0
    else:
        assert (status, said.count(cause), said.count("Error: ")) == (2, 1, 1)
        assert ("is not stored" in said) == (command == "session" and full)


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT"])
def test_an_import_goes_on_after_a_signal(workspace, earlier, tmp_path, signal):
    status, said = suffer(workspace, "import", SIGNAL.format(signal))
    assert (status, said.count("Stopped.")) == {"SIGKILL": (-9, 0), "SIGINT": (130, 1)}[signal]
    assert len(stored(workspace, earlier)) == 1
    import_photos(tmp_path / "card", "Lab", workspace=workspace, backing=Backing.BLACK)
    assert [one.status for one in stored(workspace, earlier)] == ["ok", "ok"]
    assert not (workspace.captures / ".incoming").exists()


@pytest.mark.parametrize("signal", ["SIGINT", "SIGTERM"])
def test_a_session_stores_and_checks_its_shot_before_it_stops(workspace, earlier, signal):
    status, said = suffer(workspace, "session", SIGNAL.format(signal))
    last = stored(workspace, earlier)[-1]
    assert (status, list(last.shots), last.report.ok) == (0, ["blended"], True)
    assert "Kept 0 triplets at Lab, 1 unfinished." in said


# A terminal that is closed sends two: one from the shell, and one from the system.
@pytest.mark.parametrize("signals", [["SIGTERM"], ["SIGHUP", "SIGHUP"]])
def test_a_full_screen_session_keeps_the_shot_that_is_being_fired(workspace, earlier, signals):
    closed = "SIGHUP" in signals
    cues = [(b"fps", b" "), (b"Click", HANG_UP if closed else b"")]
    status, said = suffer(workspace, "tui", SIGNALS_IN_A_SHOT.format(signals), cues)
    last = stored(workspace, earlier)[-1]
    assert (list(last.shots), last.report.ok) == (["blended"], True)
    assert status >= 0  # It ended by itself.
    assert closed or (status, "Kept 0 triplets at Lab, 1 unfinished." in said) == (0, True)


def test_a_review_finishes_its_change_before_it_stops(workspace, earlier):
    status, _ = suffer(workspace, "review", SIGNAL.format("SIGINT"))
    assert status == 0
    assert [one.status for one in stored(workspace, earlier)] == ["flagged"]


def test_a_terminal_of_no_size_gets_a_message(workspace, earlier):
    status, said = suffer(workspace, "review", cues=[], size=(0, 0))
    assert (status, "needs a terminal" in said) == (2, True)


async def test_a_killed_review_leaves_the_check_to_the_next(workspace, earlier):
    assert suffer(workspace, "review", SIGNAL.format("SIGKILL"))[0] == -9
    assert [one.report for one in stored(workspace, earlier)] == [None]
    desk = Desk(workspace)
    async with ReviewApp(desk, desk.at(None)).run_test() as pilot:
        await pilot.app.workers.wait_for_complete()
    assert [one.status for one in stored(workspace, earlier)] == ["flagged"]
