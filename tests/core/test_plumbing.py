import errno
import io
import os
import re
import shlex
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from kit import BIN
from unglass.core import files, progress
from unglass.core.errors import UnglassError
from unglass.core.extra import needs_extra
from unglass.core.files import atomic_write, exclusive, safe_name
from unglass.core.parallel import parallel_map
from unglass.core.stopping import stopping_when_ready


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a"
    path.write_text("old")

    def fill_the_disk():
        with atomic_write(path) as file:
            file.write(b"half")
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match=f"No space.*{path}"):
        fill_the_disk()
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_the_longest_name_can_be_written(tmp_path):
    files.write_bytes(path := tmp_path / ("圖" * 85), b"whole")
    assert path.read_bytes() == b"whole"


def test_a_rename_waits_for_a_reader_to_let_go_as_on_windows(tmp_path, monkeypatch):
    def replace(source, target):
        if next(is_open):
            raise PermissionError(errno.EACCES, "Access is denied")
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(files, "_RENAME_WAITS_S", (0, 0))
    monkeypatch.setattr(Path, "replace", replace)
    is_open = iter([True, True, False, True, True, True])
    files.write_bytes(tmp_path / "a", b"new")
    with pytest.raises(PermissionError):
        files.write_bytes(tmp_path / "a", b"newer")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


def test_a_share_that_cannot_flush_a_folder_is_written_to(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    files.write_bytes(path := tmp_path / "a" / "b" / "c", b"whole")
    assert path.read_bytes() == b"whole"


def test_a_status_beside_a_bar_stays_text(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_CONSOLE", Console(file=screen, force_terminal=True, width=99))
    with progress.ticking() as tick:
        tick("[/b][red]a\x1b]0;title", 0.5)
    assert "[/b][red]a?]0;title" in screen.getvalue()


@pytest.mark.parametrize("name", ["NUL .txt", "com¹", "CONOUT$", "lpt9.a.b"])
def test_the_devices_of_windows_name_no_file(name):
    assert safe_name(name) == f"_{name}"


def test_a_lock_has_one_holder(tmp_path):
    with exclusive(tmp_path / "lock", "busy"), pytest.raises(UnglassError, match="busy"):
        exclusive(tmp_path / "lock", "busy").__enter__()


@given(st.text() | st.sampled_from(["..", "a/b", "NUL", "aux.txt", "Bldg.", "圖" * 99, ".a"]))
def test_safe_names(text):
    name = safe_name(text)
    assert 0 < len(name.encode()) <= 121
    assert not set(name) & set('/\\:*?"<>|\0\n')
    assert not {name[0], name[-1]} & set(". ")
    assert name.lower().partition(".")[0] not in ("nul", "aux")


def test_a_missing_extra_is_named_by_its_packages_for_those_who_have_no_clone():
    with pytest.raises(UnglassError) as refusal, needs_extra("This"):
        raise ModuleNotFoundError(name="torch.nn")
    words = shlex.split(str(refusal.value).split("`")[3])
    names = [re.split("[<>]", word)[0] for word in words]
    assert names[:2] == ["pip", "install"]
    assert {"accelerate", "tensorboard", "torch"} <= set(names)
    assert not re.search("unglass|dask|numpy|extra", " ".join(words))


def test_the_map_keeps_order_and_does_not_run_ahead():
    started = []

    def work(number):
        started.append(number)
        time.sleep(0.002 * (number % 3))
        return number

    for expected, number in enumerate(parallel_map(work, range(30), workers=3)):
        assert number == expected
        assert len(started) <= number + 4


@pytest.mark.parametrize(
    "words",
    [
        *("capture", "capture session", "capture check", "capture review"),
        *(
            "dataset",
            "dataset build",
            "dataset audit",
            "dataset info",
            "dataset export",
            "synth",
            "models",
        ),
    ],
)
def test_help_imports_nothing_heavy_and_prints_in_any_encoding(words):
    command, *rest = words.split()
    line = [sys.executable, "-X", "importtime", BIN / command, *rest, "--help"]
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}  # which has no sign for 360°
    result = subprocess.run(line, capture_output=True, text=True, check=True, env=plain)
    imported = {entry.rpartition("|")[2].strip() for entry in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"cv2", "pandas", "torch", "numpy", "pyarrow", "textual"}
    assert "Example" in result.stdout or "no subcommands" in result.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")
def test_a_closed_terminal_stops_a_command_unless_it_runs_under_nohup():
    with stopping_when_ready() as stop:
        signal.raise_signal(signal.SIGHUP)
        signal.raise_signal(signal.SIGHUP)
        assert stop.is_set()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with stopping_when_ready() as stop:
        signal.raise_signal(signal.SIGHUP)
    signal.signal(signal.SIGHUP, usual)
    assert not stop.is_set()
