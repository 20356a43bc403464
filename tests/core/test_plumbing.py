import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import BIN
from unglass.core.errors import UnglassError
from unglass.core.files import atomic_write, exclusive, safe_name
from unglass.core.parallel import parallel_map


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
def test_help_imports_nothing_heavy(words):
    command, *rest = words.split()
    line = [sys.executable, "-X", "importtime", BIN / command, *rest, "--help"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {entry.rpartition("|")[2].strip() for entry in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"cv2", "pandas", "torch", "numpy", "pyarrow", "textual"}
    assert "Example" in result.stdout or "no subcommands" in result.stdout
