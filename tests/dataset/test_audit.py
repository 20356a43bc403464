import json
import os
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest

from kit import DATA, capture, encode, moved, needs_data, run, scene, through_glass, triplet
from unglass.core.likeness import near_copies
from unglass.dataset.audit import audit_dataset
from unglass.dataset.audit_page import write_audit_page
from unglass.dataset.build import build_dataset

HOSTILE = "<img src=x onerror=document.title=1><script>"


def write(root, samples):
    for path, (blended, _, transmission) in samples.items():
        split, name = path.split("/")
        for folder, image in (("blended", blended), ("transmission_layer", transmission)):
            (root / split / folder).mkdir(parents=True, exist_ok=True)
            (root / split / folder / f"{name}.jpg").write_bytes(encode(image))
    return root


@pytest.fixture
def flawed(tmp_path):
    blended, reflection, transmission = triplet(1)
    root = write(
        tmp_path / "set",
        {
            "train/good": triplet(0),
            "train/moved": (blended, reflection, moved(transmission, 4)[0]),
            "train/one": triplet(2),
            "train/two": triplet(2),
            "train/lost": triplet(3),
            "test/leak": through_glass(moved(scene(0), 30, 10)[0], scene(9)),
            f"test/{HOSTILE}": triplet(4),
        },
    )
    (root / "train/transmission_layer/lost.jpg").unlink()
    (root / f"test/blended/{HOSTILE}.jpg").write_bytes(b"")
    return root


def test_the_audit_finds_each_fault_and_writes_nothing(flawed, tmp_path):
    result = run("dataset", "audit", "set", "--json", cwd=tmp_path)
    audit = json.loads(result.stdout)
    assert (result.returncode, audit["count"]) == (1, 7)
    codes = {
        s["blended"]: [f["code"] for f in s["findings"]] for s in audit["samples"] if not s["ok"]
    }
    assert codes == {
        "set/train/blended/moved.jpg": ["misaligned"],
        "set/train/blended/lost.jpg": ["missing_file"],
        f"set/test/blended/{HOSTILE}.jpg": ["unreadable"],
    }
    assert [(f["code"], f["severity"], f["samples"]) for f in audit["findings"]] == [
        ("leakage", "error", ["set-test-leak", "set-train-good"]),
        ("duplicate", "error", ["set-train-one", "set-train-two"]),
    ]
    assert list(tmp_path.iterdir()) == [flawed]


def test_a_set_that_is_linked_in_piles_from_the_disk_has_the_same_scenes(flawed, monkeypatch):
    whole = audit_dataset(flawed).to_json()
    monkeypatch.setattr("unglass.core.scenes._PILE_PICTURES", 2)
    monkeypatch.setattr("unglass.core.piles._HELD_BYTES", 100)
    monkeypatch.setattr("unglass.core.spool._HELD_BYTES", 1)
    assert audit_dataset(flawed).to_json() == whole


def test_near_copies_are_those_that_trying_every_pair_finds():
    rng = np.random.default_rng(0)
    originals = rng.integers(30, 226, (300, 3, 3)).repeat(8, 1).repeat(8, 2).reshape(-1, 576)
    changes = rng.integers(-2, 3, (600, 1)) + rng.integers(-1, 2, (600, 576))
    rows = originals[rng.integers(300, size=600)] + changes
    expected = []
    for index, row in enumerate(rows[1:], 1):
        gaps = np.sqrt(((rows[:index] - row) ** 2).mean(axis=1)) / (row.std() + 1)
        if gaps.min() < 0.03:
            expected.append((index, gaps.argmin(), pytest.approx(gaps.min(), rel=1e-4)))
    assert len(expected) > 100
    assert near_copies(rows.astype(np.uint8).tobytes(), 0.03) == expected


def test_a_clean_set_passes_unless_another_has_its_scene(workspace, flawed):
    capture(workspace, triplet(2), triplet(20))
    build_dataset("nrd", workspace=workspace)
    for data in ("nrd", workspace.captures):
        result = run("dataset", "audit", data, "--workspace", workspace.root)
        assert (result.returncode, result.stdout.partition(": ")[2]) == (
            0,
            "2 samples, 0 with an error.\n",
        )
    audit = audit_dataset("nrd", against=[flawed], workspace=workspace)
    [leak] = audit.findings
    assert not audit.ok
    assert leak.samples == (
        audit.samples[0].id,
        f"{flawed}:set-train-one",
        f"{flawed}:set-train-two",
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(flawed, tmp_path, monkeypatch):
    monkeypatch.setattr("unglass.dataset.audit_page.MAX_PICTURED", 5)
    write_audit_page(audit_dataset(flawed), page := tmp_path / "audit.html")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --no-proxy-server" + " --no-sandbox" * (os.geteuid() == 0)
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    command = ["chromium", *flags.split(), offline, f"--user-data-dir={tmp_path}/profile"]
    dom = subprocess.check_output([*command, "--dump-dom", page.as_uri()], text=True, timeout=120)
    cards = re.findall("<article>(.*?)</article>", dom)
    assert "<title>Audit of set</title>" in dom
    assert ["misaligned" in card for card in cards] == [True, *[False] * 6]
    assert "leakage 2" in dom
    assert "Only the worst 5 have pictures." in dom
    assert ['class="stage"' in card for card in cards] == [*[True] * 5, False, False]
    assert sum("&lt;img src=x onerror" in card for card in cards) == 1
    assert "<img src=x" not in dom
    assert '<img src="x"' not in dom


@needs_data
def test_berkeley_s_leaks_are_found():
    audit = audit_dataset(DATA / "berkeley")
    leaks = [set(finding.samples) for finding in audit.findings if finding.code == "leakage"]
    for test, train in ((58, 77), (39, 45), (46, 38), (29, 28)):
        assert any({f"berkeley-test-{test}", f"berkeley-train-{train}"} <= leak for leak in leaks)
    assert len(leaks) <= 8


@needs_data
def test_sir2_is_mostly_sound_and_gives_the_published_psnr():
    samples = audit_dataset(DATA / "sir2").samples
    flagged = Counter(sample.metadata.subset for sample in samples if not sample.report.ok)
    assert flagged.total() <= 0.05 * 314
    assert flagged["wild"] <= 0.1 * 101
    objects = [sample.report.psnr for sample in samples if sample.metadata.subset == "object"]
    assert sum(objects) / 200 == pytest.approx(23.62, abs=0.005)
