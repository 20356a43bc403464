"""`models eval` and `models remove` under every mishap, and what they go on from afterwards."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kit import encode, scene, triplet
from standins.methods import NRD, SIZE, Scripted, lay_out
from unglass.core.errors import UnglassError
from unglass.core.image import read_image
from unglass.models.cli import app
from unglass.models.model import Prediction
from unglass.models.removal.remove import remove
from unglass.models.scoring import gallery, journal, tally
from unglass.models.scoring.evaluate import evaluate

RUNNER = """
import gc, json, signal, sys
import mishaps, scipy.special
from typer.testing import CliRunner
from unglass.models import cli
from unglass.models.removal import remove
from unglass.models.scoring import evaluate, reports

mishaps.APPS["models"], evaluate.SLOW_S = cli.app, 0
CliRunner().invoke(cli.app, ["eval", "none", "none", "--examples=1"])  # It imports yet more.
gc.freeze()
for line in sys.stdin:
    print(json.dumps(mishaps.run(*json.loads(line))), flush=True)
"""
REPORTS = {"csv": "a.csv", "markdown": "a.md", "latex": "a.tex", "html": "a.html"}
COMMANDS = {
    "eval": "eval subtract set " + " ".join(f"--{k}=out/{v}" for k, v in REPORTS.items()),
    "remove": "remove set/NCCU_I --model=input --format=jpg --compare --out=out",
}
each_command = pytest.mark.parametrize("command", COMMANDS)


@pytest.fixture(scope="module")
def runner():
    if sys.platform != "linux":
        pytest.skip("needs fork and rlimits")
    words = [sys.executable, "-c", RUNNER]
    if os.geteuid() == 0:  # who could otherwise write to a read-only folder
        words = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *words]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    beside_mishaps = Path(__file__).parents[1] / "dataset"
    with subprocess.Popen(words, cwd=beside_mishaps, text=True, **pipes) as process:
        yield process


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    lay_out(tmp_path / "here/set", layout=NRD)
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def run(runner):
    def run(line, mishap=None):
        words = ["models", *COMMANDS.get(line, line).split()]
        print(json.dumps([str(Path.cwd()), words, mishap]), file=runner.stdin, flush=True)
        return json.loads(runner.stdout.readline())

    return run


def written(pattern="*"):
    """Return the files in out/. A page's pictures are JPEGs of JPEGs once a run has gone on."""
    return {p.name: p.read_bytes().partition(b"base64")[0] for p in Path("out").glob(pattern)}


@pytest.fixture
def whole(run, command):
    assert run(command)[0][0] == 0
    files = written()
    shutil.rmtree("out")
    assert not any(name.startswith(".") for name in files)
    return files


@each_command
@pytest.mark.parametrize("mishap", ["kill", "ctrl-c", "sigterm"])
def test_a_stop_before_any_rename_leaves_whole_files_and_is_gone_on_from(
    run, command, mishap, whole
):
    stops = 0
    while (ending := run(command, mishap)[0])[0]:
        stops += 1
        assert written("[!.]*").items() <= whole.items()
        if mishap == "kill":
            assert ending[0] == -signal.SIGKILL, ending[1]
        else:
            assert (ending[0], ending[1].count("Nothing is lost")) == (130, 1), ending[1]
            assert written(".*").keys() <= {".unglass.journal"}
    assert stops >= 2
    assert "Going on after" in ending[1]
    assert written() == whole
    assert not list(Path().glob("unglass-data/cache/scores/*"))


@each_command
def test_no_permission_and_a_full_disk_are_found_before_any_work(run, command):
    Path("out").mkdir(0o555)
    endings = run(command)
    Path("out").chmod(0o755)
    endings += run(command, "full disk")
    for (status, said), cause in zip(endings, ("Permission denied", "File too large"), strict=True):
        assert (status, said.count("\n")) == (2, 1)
        assert said.startswith(("Error: out: " + cause, "Error: out/a.csv: " + cause))
    assert not written()
    assert not Path("unglass-data").exists()  # A scored sample would be noted there.


@each_command
def test_of_two_runs_at_once_the_second_is_refused(run, command, whole):
    (status, _), (rival, said) = run(command, "rival")
    assert (status, rival, written()) == (0, 2, whole)
    assert said.startswith("Error: Another run is writing to out")


def test_a_journal_that_cannot_be_written_costs_one_warning(run):
    Path("unglass-data").mkdir(0o555)
    [(status, said)] = run("eval")
    assert (status, said.count("it will start over"), len(written())) == (0, 1, 4)


@pytest.mark.parametrize("option", REPORTS)
def test_a_report_replaces_only_one_of_its_kind(option):
    def run():
        return CliRunner().invoke(app, ["eval", "input", "set", f"--{option}={path}"])

    path = Path(REPORTS[option])
    for other in (encode(scene(0)), b"<!doctype html>", b"id,blended\n", b"\\begin{table*}\n"):
        path.write_bytes(other)
        assert ("exists, and is no" in run().stderr, path.read_bytes()) == (True, other)
    path.write_bytes(b"")
    assert [run().exit_code for _ in range(2)] == [0, 0]


def test_a_huge_picture_is_refused_from_its_header(run):
    data = encode(scene(0))
    at = data.index(b"\xff\xc0") + 5
    shutil.copytree("set/NCCU_T", "theirs")
    Path("theirs/a.png").write_bytes(data[:at] + (20_000).to_bytes(2) * 2 + data[at + 4 :])
    shutil.copytree("set", "huge")
    shutil.copy("theirs/a.png", "huge/NCCU_I")
    for line in ("eval outputs:theirs set", "eval input huge", "remove theirs/a.png --out=out"):
        [(status, said)] = run(line + " --model=input" * ("--out" in line), "little memory")
        assert (status, "a.png has more than 250 megapixels" in said) == (2, True), said


def test_a_file_s_name_cannot_command_the_terminal(run):
    shutil.copy("set/NCCU_I/a.png", "\x1b[2J.png")
    [(status, said)] = run("remove \x1b[2J.png --model=input --out=out")
    assert (status, said.startswith("?[2J.png: ")) == (0, True)


class Counting(Scripted):
    """It lists the samples that it is run on."""

    version = "1"

    def __init__(self):
        def predict(blended, sample=None):
            self.calls.append(sample and sample.id)
            return Prediction(blended // 8 * 7)

        super().__init__(predict)
        self.calls = []


def stop(_):
    raise KeyboardInterrupt


def test_quick_samples_are_gone_on_from_and_only_the_examples_are_made_again():
    lay_out(Path("more"), {n: triplet(n // 2, SIZE) for n in range(8)})
    [whole] = evaluate([Counting()], "more", examples=1)
    with pytest.raises(KeyboardInterrupt):
        evaluate([Counting()], "more", examples=1, save=stop)
    Path("ids.txt").write_text("more-1")
    for data, ids in (("set", None), ("more", "ids.txt")):  # They leave the stopped one's scores.
        evaluate([Counting()], data, ids=ids)
    [resumed] = evaluate([model := Counting()], "more", examples=1)
    assert (resumed.to_json(), resumed.examples) == (whole.to_json(), whole.examples)
    assert model.calls == sorted(whole.rows[example.index].id for example in whole.examples)


def test_scores_reach_the_disk_while_the_run_lasts(monkeypatch):
    def save(_):
        pages = list(Path().glob("unglass-data/cache/scores/*/*.scores"))
        assert len(pages) == 3
        shutil.copytree("unglass-data", "killed")
        Path("killed", *pages[0].parts[1:]).write_bytes(b"damaged")

    monkeypatch.setattr(journal, "_PAGE_EVERY_S", 0)
    evaluate([Counting()], "set", save=save)
    monkeypatch.setenv("UNGLASS_WORKSPACE", "killed")
    evaluate([model := Counting()], "set")
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    ("change", "options", "again"),
    [
        (lambda: None, {}, 1),
        (lambda: None, {"strength": 0.5}, 3),
        (lambda: None, {"extras": ["compare"]}, 3),
        (lambda: Path("out/a.png").unlink(), {}, 2),
        (lambda: Path("set/NCCU_I/a.png").touch(), {}, 2),
    ],
)
def test_a_stopped_batch_does_again_only_what_has_changed(change, options, again):
    def stop_at_b(removal):
        if removal.source.stem == "b":
            raise KeyboardInterrupt

    shutil.move("set/NCCU_I/c.png", "c.png")
    with pytest.raises(KeyboardInterrupt):
        remove("set/NCCU_I", "out", model=Counting(), report=stop_at_b)
    shutil.move("c.png", "set/NCCU_I")
    change()
    resumed = remove("set/NCCU_I", "out", model=(model := Counting()), **options)
    files = written()
    assert len(model.calls) == again
    assert (remove("set/NCCU_I", "out", model=Counting(), **options), written()) == (resumed, files)


def test_a_page_stays_small_however_much_it_is_asked_to_show(monkeypatch):
    monkeypatch.setattr(gallery, "_MAX_ROWS", 6)
    monkeypatch.setattr(tally, "_PAGE_PIXELS", 12 * 32**2)
    results = evaluate([Counting()], "set", by="id", examples=2)
    gallery.write_gallery(results, "a.html")
    page = Path("a.html").read_text("utf-8")
    assert (page.count("<tbody>"), "Not shown: 2 more groups" in page) == (2, True)
    Path("a.jpg").write_bytes(results[0].examples[0].result)
    assert read_image("a.jpg").shape == (24, 32, 3)
    with pytest.raises(UnglassError, match="is no page"):
        gallery.write_gallery(results, "a.jpg")


def test_a_picture_too_long_for_jpeg_is_told_so():
    Path("long.png").write_bytes(encode(scene(0)[:1, :70].repeat(1000, axis=1), "PNG"))
    [done] = remove("long.png", "out", model=Counting(), format="jpg")
    assert "Give --format png" in done.error
