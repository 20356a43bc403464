import json
import os
import random
import subprocess
import time

import numpy as np
import pytest

from kit import BIN, DATA, Watching, difference, encode, moved, needs_data, run, triplet
from unglass.core.checks import check
from unglass.core.image import Photo, read_image
from unglass.core.words import Role
from unglass.dataset.store import Store

WILD = sorted((DATA / "sir2" / "Wildscene").glob("*"))
SIR2_NAMES = dict(zip(Role, ("m.jpg", "r.jpg", "g.jpg"), strict=True))


def session_words(workspace, *more):
    return ["session", "--no-tui", "--location=Lab", "--workspace", workspace.root, *more]


def test_check_reports_through_json_and_its_exit_status(tmp_path):
    blended, reflection, transmission = triplet(0)
    files = {"i": blended, "b": reflection, "t": transmission, "off": moved(transmission, -3, 4)[0]}
    for name, image in files.items():
        (tmp_path / name).write_bytes(encode(image))
    (tmp_path / "cut").write_bytes(encode(transmission)[:3000])

    good = run("capture", "check", "i", "t", "--reflection=b", "--backing=black", cwd=tmp_path)
    assert (good.returncode, good.stdout[:7]) == (0, "Passed.")
    bad = run("capture", "check", "i", "off", "--json", cwd=tmp_path)
    report = json.loads(bad.stdout)
    assert (bad.returncode, report["ok"], report["findings"][0]["code"]) == (1, False, "misaligned")
    assert report["shift_px"] == pytest.approx(5, abs=0.1)
    assert np.array(report["matrix"]) == pytest.approx(np.array([[1, 0, 3], [0, 1, -4]]), abs=0.1)
    broken = run("capture", "check", "i", "cut", cwd=tmp_path)
    assert broken.returncode == 2
    assert broken.stderr == "Error: cut is cut short or damaged. Copy or shoot it again.\n"


def test_plain_prompts_drive_the_protocol(workspace):
    typed = "\n\n\na\nnote by the door\ntags night, Indoor\n" + "\nd\n" + "u\n\n\n2\n"
    result = run("capture", *session_words(workspace, "--camera=sim:bump", "--json"), input=typed)
    assert json.loads(result.stdout)["statuses"] == {"accepted": 1, "unfinished": 1}
    first, second = Store(workspace.captures).triplets()
    assert (first.note, first.tags) == ("by the door", ("night", "Indoor"))
    assert (first.backing, first.glass_mm) == (None, None)  # Nobody could be asked.
    assert second.missing == ["reflection"]

    result = run("capture", *session_words(workspace, "--camera=sim", "--count=1"), input="\n")
    assert "is unfinished" in result.stderr
    listed = json.loads(run("capture", "review", "--json", "--workspace", workspace.root).stdout)
    assert [row["status"] for row in listed["triplets"]] == ["accepted", "ok"]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_is_asked_for_backing_and_glass_once(workspace):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"felt\nb\nthick\n3,5\n" + b"\n" * 6)
    words = [BIN / "capture", *session_words(workspace, "--camera=sim", "--count=2")]
    subprocess.run(words, stdin=terminal, timeout=120, check=True)
    stored = Store(workspace.captures).triplets()
    assert [(t.backing, t.glass_mm) for t in stored] == [("black", 3.5)] * 2


def test_a_killed_session_loses_nothing_and_goes_on(workspace, tmp_path):
    rng, dropped, confirmed = random.Random(0), {}, set()
    images = dict(zip(Role, triplet(0), strict=True))

    def drop(watching, role):
        bump = rng.choice([0, 6]) if role == Role.TRANSMISSION else 0
        shot = Photo("", encode(moved(images[role], bump)[0], comment=str(len(dropped))))
        dropped[shot.digest] = role
        watching.drop(shot.data)
        return shot.digest

    for _ in range(14):
        with Watching(workspace, tmp_path / "in") as watching:
            role = watching.prompt()
            if rng.random() < 0.6:
                confirmed.add(drop(watching, role))
                role = watching.prompt()
            before = set(workspace.root.glob("captures/Lab/**/*"))
            drop(watching, role)
            deadline = time.monotonic() + 60
            while set(workspace.root.glob("captures/Lab/**/*")) == before:
                assert time.monotonic() < deadline
            time.sleep(rng.uniform(0, 0.01))
        store = Store(workspace.captures)
        on_disk = {Photo.open(path).digest for path in store.root.rglob("*.jpg")}
        assert confirmed <= on_disk <= dropped.keys()
        for stored in store.triplets():
            assert all(dropped[store.picture(stored, role).digest] == role for role in stored.shots)
        assert not store.damaged
        assert all(t.status == "ok" for t in store.triplets()[:-1] if t.shots and t.report)

    with Watching(workspace, tmp_path / "in") as watching:
        role = watching.prompt()
        while "Triplet passed" not in "".join(watching.said):
            drop(watching, role)
            role = watching.prompt()
    assert not any(t.missing for t in Store(workspace.captures).triplets() if t.shots)


@needs_data
def test_thirty_real_triplets_from_a_watched_folder_to_load_dataset(workspace, tmp_path, load):
    with Watching(workspace, tmp_path / "in") as watching:
        role = watching.prompt()
        for folder in WILD[:30]:
            for expected, name in SIR2_NAMES.items():
                assert role == expected
                watching.drop((folder / name).read_bytes())
                role = watching.prompt()
                if "failed" in watching.said[0]:  # Some of the real pairs have real faults.
                    watching.type("a")
                    role = watching.prompt()
    built = json.loads(
        run("dataset", "build", "nrd", "--json", "--workspace", workspace.root).stdout
    )
    for config in ("full", "default"):
        rows = [row for split in load(built["path"], config).values() for row in split]
        rows.sort(key=lambda row: row["id"])
        assert sum(row["accepted"] for row in rows) <= 3
        for row, folder in zip(rows, WILD[:30], strict=True):
            for role, name in SIR2_NAMES.items():
                source = read_image(folder / name)
                if config == "full":
                    assert (np.asarray(row[role]) == source).all()
                else:
                    assert difference(row[role].resize(source.shape[1::-1]), source) < 10


@needs_data
def test_six_pixels_are_always_refused_on_real_pairs():
    errors = []
    for index, folder in enumerate(WILD):
        photos = {role: Photo.open(folder / name) for role, name in SIR2_NAMES.items()}
        own, shift = check(photos), 6 * np.array([np.cos(index), np.sin(index)])
        shifted = moved(photos[Role.TRANSMISSION].pixels(), *shift)[0]
        report = check(photos | {Role.TRANSMISSION: Photo("t.jpg", encode(shifted))})
        assert not report.ok
        centre = [*np.divide(shifted.shape[1::-1], 2), 1]
        found = (
            np.subtract(own.matrix, report.matrix) @ centre
            if report.matrix and own.matrix
            else np.inf
        )
        errors.append(np.linalg.norm(found - shift))
    assert np.mean(np.array(errors) <= 0.2) >= 0.95
