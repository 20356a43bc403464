import random

import pytest

from kit import capture, dng, feed, hand_session, moved, photo, scene, through_glass, triplet
from unglass.capture import protocol
from unglass.capture.desk import Desk
from unglass.capture.session import Event
from unglass.core import files
from unglass.core.errors import UnglassError
from unglass.core.image import Photo
from unglass.core.words import Role
from unglass.dataset.store import Store

BLENDED, REFLECTION, TRANSMISSION = triplet(0)
BUMPED = moved(TRANSMISSION, 6)[0]


@pytest.fixture
def session(workspace):
    with hand_session(workspace) as session:
        yield session


def held(session):
    return [shot.data for shot in session.desk.photos(session.triplet).values()]


def test_the_steps_and_their_verdicts(session):
    for role, image in zip(Role, triplet(0), strict=True):
        assert session.step is role
        assert feed(session, image) == [Event.STORED, Event.PASSED, Event.UPDATED]
    assert (session.step, session.kept, session.triplet.status) == ("blended", 1, "ok")


def test_a_failed_shot_is_asked_for_again_and_kept_aside(session):
    assert Event.FAILED in feed(session, BLENDED, REFLECTION, BUMPED)
    assert (session.step, session.triplet.status) == ("transmission", "flagged")
    feed(session, TRANSMISSION)
    assert session.triplet.status == "ok"
    [aside] = (session.desk.store.folder(session.triplet) / "aside").iterdir()
    assert aside.read_bytes() == photo(BUMPED).data


def test_a_shot_taken_before_the_verdict_is_no_retake(session):
    feed(session, BLENDED, REFLECTION, BUMPED, *triplet(1), queued=True)
    assert [t.status for t in session.shot] == ["flagged", "ok"]


def test_a_missed_verdict_does_not_swallow_the_next_scene(session):
    feed(session, BLENDED, REFLECTION, BUMPED, *triplet(1))
    assert [(t.status, t.aside) for t in session.shot] == [("flagged", ()), ("ok", ())]


def test_accepting_covers_only_the_fault_that_was_seen(session):
    feed(
        session, photo(BLENDED, exposure=(0.01, 4, 100)), photo(REFLECTION, exposure=(0.02, 4, 100))
    )
    assert session.step == "reflection"
    session.accept()
    feed(session, BUMPED)
    assert [fault.code for fault in session.triplet.faults] == ["misaligned"]
    session.accept()
    assert session.triplet.status == "accepted"
    session.retake(Role.TRANSMISSION)
    feed(session, BUMPED)
    assert session.triplet.status == "flagged"


def test_an_unreadable_shot_cannot_be_accepted(session):
    feed(session, Photo("a.jpg", b"half"))
    with pytest.raises(UnglassError, match=r"cannot be accepted: a\.jpg"):
        session.accept()
    feed(session, *triplet(0))
    assert session.triplet.status == "ok"


def test_undo_walks_back_across_triplets(session):
    feed(session, *triplet(0))
    good = held(session)
    session.retake()
    feed(session, triplet(1)[0])
    session.discard()
    feed(session, triplet(2)[0])
    for _ in range(4):
        session.undo()
    assert (held(session), session.triplet.status) == (good, "ok")
    assert session.unfinished() is None


def test_a_file_of_an_earlier_triplet_is_a_duplicate(session):
    feed(session, *triplet(0), TRANSMISSION)
    assert [fault.code for fault in session.triplet.faults] == ["duplicate"]
    feed(session, BLENDED)
    assert [(f.code, f.severity) for f in session.triplet.report.findings] == [
        ("duplicate", "warning")
    ]


def test_scenes_are_proposed_from_the_picture_and_can_be_overruled(workspace):
    def view(seed):
        return through_glass(moved(scene(0), 3 * seed, seed)[0], scene(seed + 50))

    first, other = capture(workspace, view(1), triplet(1)).shot
    with hand_session(workspace, "Hall") as session:
        feed(session, *view(2))
        session.new_scene()  # between triplets, it means the next
        feed(session, *view(3), *view(4))
    again, apart, follower = session.shot
    assert again.scene == first.scene != other.scene
    assert follower.scene == apart.scene == apart.id


@pytest.mark.parametrize("raw_first", [False, True])
def test_a_late_half_joins_its_shot_even_after_undo(session, raw_first):
    halves = [photo(BLENDED), Photo("shot.dng", dng(BLENDED))]
    feed(session, halves[raw_first], REFLECTION)
    feed(session, halves[not raw_first], number=1)
    session.undo()
    folder = session.desk.store.folder(session.triplet)
    assert [(folder / f"blended.{end}").read_bytes() for end in ("jpg", "dng")] == [
        h.data for h in halves
    ]
    assert (session.step, held(session)) == ("reflection", [halves[0].data])


@pytest.mark.parametrize("failing_write", range(4))
def test_a_full_disk_loses_no_shot(session, monkeypatch, failing_write):
    write, writes = files.write_bytes, iter(range(99))

    def filling(path, data):
        if next(writes) == failing_write:
            raise OSError(28, "No space left on device")
        write(path, data)

    monkeypatch.setattr(files, "write_bytes", filling)
    with pytest.raises(OSError, match="No space"):
        feed(session, BLENDED)
    assert Event.PASSED in list(session.poll())
    feed(session, REFLECTION, TRANSMISSION)
    assert [t.status for t in Store(session.desk.store.root).triplets()] == ["ok"]


def test_the_next_start_offers_the_unfinished_triplet(workspace):
    begun = capture(workspace, triplet(0)[:2], glass_mm=4).triplet
    assert hand_session(workspace, "Hall").unfinished() is None
    with hand_session(workspace, "LAB", backing=None) as session:
        session.resume(session.unfinished())
        assert (session.step, session.backing, session.glass_mm) == ("transmission", "black", 4)
        feed(session, TRANSMISSION)
    assert (session.triplet.id, session.triplet.status) == (begun.id, "ok")


def test_one_session_at_a_location(session, workspace):
    with pytest.raises(UnglassError, match="Another session"):
        hand_session(workspace, "LAB").__enter__()


@pytest.mark.parametrize("seed", range(6))
def test_no_run_of_moves_loses_a_shot_or_changes_its_role(session, seed):
    rng, given = random.Random(seed), {}
    images = dict(zip(Role, triplet(0, (160, 120)), strict=True))

    def shoot():
        image = moved(images[session.step], rng.choice([0, 0, 0, 5]))[0]
        shot = photo(image, comment=str(len(given)))
        given[shot.digest] = session.step
        feed(session, shot)

    moves = [session.accept, session.discard, session.undo, session.undo, session.new_scene]
    moves += [lambda: session.retake(rng.choice([None, *Role])), *[shoot] * 7]
    for _ in range(50):
        try:
            rng.choice(moves)()
        except UnglassError:
            continue
        store = Store(session.desk.store.root)
        assert store.triplets() == list(session.desk.triplets.values())
        assert sorted(Photo.open(path).digest for path in store.root.rglob("*.jpg")) == sorted(
            given
        )
        for stored in store.triplets():
            for role in stored.shots:
                assert given[Photo.open(store.folder(stored) / f"{role}.jpg").digest] is role
            assert not (stored.status.is_kept and (stored.faults or stored.missing))


def test_undo_leaves_another_process_s_changes(session, workspace):
    feed(session, *triplet(0))
    other = Desk(workspace)
    other.change(other.at(None), lambda t: protocol.correct(t, "Hall", None, 8))
    session.discard()
    session.undo()
    assert (session.triplet.status, session.triplet.location) == ("ok", "Hall")
