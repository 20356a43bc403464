import os
import threading

import numpy as np
import pytest

from kit import capture, encode, feed, hand_session, triplet
from standins.phone import Phone
from unglass.capture.cameras import open_camera
from unglass.capture.cameras.base import CameraError
from unglass.capture.cameras.folder import FolderCamera
from unglass.capture.cameras.sim import SimCamera
from unglass.capture.desk import Desk
from unglass.capture.invitation import qr_code
from unglass.capture.session import Session
from unglass.capture.tui.live import LivePane
from unglass.capture.tui.review import ReviewApp
from unglass.capture.tui.session import SessionApp
from unglass.core.words import Backing
from unglass.dataset.store import Store


def screen(app):
    """Return the text that is visible."""
    strips = app.screen._compositor.render_strips()
    return "\n".join(strip.text for strip in strips)


async def until(pilot, condition):
    """Wait for some text on the screen, or for a function to hold."""
    for _ in range(1500):
        await pilot.pause(0.02)
        if condition() if callable(condition) else condition in screen(pilot.app):
            return
    pytest.fail(f"never saw {condition!r} in\n{screen(pilot.app)}")


async def press(pilot, keys, expected):
    await pilot.press(*keys.split())
    await until(pilot, expected)


def sim_session(workspace, camera=None):
    camera = camera or SimCamera()
    camera._noise = np.random.default_rng(1)  # which also picks the scene that live view frames
    return Session("Lab", camera, workspace=workspace, backing=Backing.MIRROR, glass_mm=5)


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_a_session_from_the_questions_to_a_kept_triplet(workspace, size):
    with Session("[b]Lab", SimCamera(["bump"]), workspace=workspace) as session:
        app, rings = SessionApp(session), []
        app.bell = lambda: rings.append(1)
        async with app.run_test(size=size) as pilot:
            await until(pilot, "What stands behind the glass")
            await press(pilot, "down enter", "Glass thickness")
            await press(pilot, "x enter", "no thickness")
            await press(
                pilot, "backspace 4 enter", "[b]Lab · simulator · black · 4 mm · 1/125 f/8 ISO 100"
            )
            await until(pilot, "fps")
            await press(pilot, "v", "Today")
            await press(pilot, "space", "Stored I.")
            assert "Put the black cloth behind" in screen(app)
            await press(pilot, "space", "Stored I and B.")
            await press(pilot, "space", "Camera moved 5.8 px")
            await until(pilot, lambda: len(rings) == 1 + 1 + 3)
            for text in ("T again", "flagged", "B free", "0 [b]Lab", "q quit", "|I − T|"):
                assert text in screen(app)
            assert all(picture.image for picture in app.query(".picture"))

            await press(pilot, "a", "Accepted despite")
            assert "1 [b]Lab" in screen(app)
            await press(pilot, "u", "Shot T failed")
            await press(pilot, "d", "Discarded")
            await press(pilot, "u 3", "Stored I and B.")
            await press(pilot, "enter", "Triplet passed")
            await press(pilot, "e", "Note (private)")
            await press(pilot, "q r tab x enter", "#x qr")
            await press(pilot, "n", "next: new scene")
            await press(pilot, "q", lambda: not app.is_running or app._exit)
    [stored] = Store(workspace.captures).triplets()
    assert (stored.status, stored.backing, stored.glass_mm, stored.tags) == (
        "ok",
        "black",
        4,
        ("x",),
    )


async def test_keys_answer_during_a_download_and_a_second_press_shoots_nothing(workspace):
    class Slow(SimCamera):
        def trigger(self, triplet, role):
            done.wait(30)
            super().trigger(triplet, role)

    done = threading.Event()
    with sim_session(workspace, Slow()) as session:
        async with SessionApp(session).run_test() as pilot:
            await press(pilot, "space", "Shooting I")
            await press(pilot, "space d b", "bell off")
            done.set()
            await until(pilot, "Stored I.")
            await pilot.pause(0.5)
    assert (list(session.triplet.shots), session.triplet.discarded) == (["blended"], False)


async def test_the_self_timer_counts_down_and_can_be_cancelled(workspace):
    with sim_session(workspace) as session:
        async with SessionApp(session).run_test() as pilot:
            await press(pilot, "t t t space", "Shooting I in 10")
            await press(pilot, "space", "Glass in place")
            assert session.triplet is None
            await press(pilot, "t t space", "Shooting I in 1…")
            await until(pilot, "Stored I.")
            await press(pilot, "q", lambda: pilot.app._exit)  # which lets the check end first


async def test_a_watched_folder_resumes_reports_junk_and_stops_at_the_count(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr("unglass.capture.cameras.watcher.PATIENCE_S", 0.5)
    capture(workspace, triplet(0)[:2], glass_mm=3)
    with Session(
        "Lab", FolderCamera(str(tmp_path), workspace.root), workspace=workspace
    ) as session:
        app = SessionApp(session, count=1)
        async with app.run_test(notifications=True) as pilot:
            await until(pilot, "is unfinished")
            await press(pilot, "enter", "Take the glass and the black cloth away, then take")
            (tmp_path / "e.jpg").touch()
            await until(
                pilot, lambda: any("e.jpg is empty" in n.message for n in app._notifications)
            )
            (tmp_path / "t.jpg").write_bytes(encode(triplet(0)[2]))
            await until(pilot, lambda: app._exit)
    assert session.kept == 1


async def test_review_corrects_many_at_once(workspace):
    blended, reflection, transmission = triplet(1)
    with hand_session(workspace) as session:
        feed(session, *triplet(0), *triplet(2), blended, transmission, reflection, queued=True)
    desk = Desk(workspace)

    def stored(field):
        return [getattr(t, field) for t in Store(workspace.captures).triplets()]

    async with ReviewApp(desk, desk.at(None)).run_test(size=(80, 24)) as pilot:
        await until(pilot, "Triplet passed")
        assert "q quit" in screen(pilot.app)
        await press(pilot, "d", "Discarded")
        await press(pilot, "r", "Triplet passed")
        await press(pilot, "space space m", lambda: len(set(stored("scene"))) == 2)
        await press(pilot, "s", "Swap which roles?")
        await press(pilot, "down down enter", lambda: stored("status") == ["ok"] * 3)
        await press(pilot, "asterisk c", "Correct 3 triplets")
        await press(pilot, "H a l l tab 8 enter", lambda: stored("location") == ["Hall"] * 3)
        assert (stored("glass_mm"), stored("backing")) == ([8] * 3, ["black"] * 3)
        await press(pilot, "u", lambda: stored("location") == ["Lab"] * 3)
        await press(pilot, "up n", lambda: stored("scene_apart") == [False, True, False])
    assert len(set(stored("scene"))) == 3
    folder = workspace.captures / "Lab" / stored("id")[2]
    assert (folder / "transmission.jpg").read_bytes() == encode(transmission)


async def test_what_users_typed_stays_text(workspace):
    typed, shown = "[/][@click=x]\x1b[2J", "[/][@click=x]?[2J"
    with hand_session(workspace, typed, glass_mm=5) as session:
        feed(session, *triplet(0))
        session.annotate(f"note{typed}", f"tag{typed}")
        for app in (SessionApp(session), ReviewApp(session.desk, session.shot)):
            async with app.run_test(size=(200, 40)) as pilot:
                await until(pilot, f"#tag{shown} note{shown}")
                assert screen(app).count(shown) > 2  # the location too
                await press(pilot, "e", "Note (private)")
                assert "\x1b" not in screen(app)


async def test_the_first_question_can_be_quit(workspace):
    with Session("Lab", SimCamera(), workspace=workspace) as session:
        async with SessionApp(session).run_test() as pilot:
            await until(pilot, "What stands behind the glass")
            await press(pilot, "ctrl+c", lambda: pilot.app._exit)
    assert session.backing is None


async def test_a_decayed_triplet_can_be_excluded(workspace):
    capture(workspace, triplet(0))
    path = next(workspace.captures.rglob("blended.jpg"))
    stat = path.stat()
    path.write_bytes(bytes(stat.st_size))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    desk = Desk(workspace)
    async with ReviewApp(desk, desk.at(None)).run_test() as pilot:
        await press(pilot, "d", "Discarded")
    assert Store(workspace.captures).triplets()[0].discarded


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_live_view_shows_a_bump_before_t_is_shot(workspace, size):
    with sim_session(workspace, SimCamera(["bump"])) as session:
        async with SessionApp(session).run_test(size=size) as pilot:
            await until(pilot, "v live view")
            await press(pilot, "space", "0.0 px from I")
            await press(pilot, "space", "5.8 px from I")
            assert pilot.app.query_one(LivePane).has_class("failed")
            await press(pilot, "v", lambda: "fps" not in screen(pilot.app))
            assert "unfinished" in screen(pilot.app)


async def test_the_dials_are_shown_and_changed(workspace):
    with sim_session(workspace) as session:
        async with SessionApp(session).run_test(size=(100, 30)) as pilot:
            await until(pilot, "1/125 f/8 ISO 100")
            assert "blown out" not in screen(pilot.app)
            await press(pilot, "s", "Which setting")
            await press(pilot, "down down enter", "400")
            await press(pilot, "down down enter", "1/125 f/8 ISO 400")
            await until(pilot, "% blown out")
            await press(pilot, "s", "Which setting")
            await press(pilot, "down down enter", "100")
            await press(pilot, "up enter", "1/125 f/8 ISO 200")
            await press(pilot, "space", "Stored I.")
            assert session.triplet.report.iso == 200
            await pilot.press("s")
            await until(pilot, lambda: "are held" in str(list(pilot.app._notifications)))


async def test_a_phone_is_invited_and_told_each_step(workspace):
    shots = [encode(image) for image in triplet(0)]
    with sim_session(workspace, open_camera("phone:127.0.0.1", workspace)) as session:
        async with SessionApp(session).run_test(size=(80, 24)) as pilot:
            link = session.camera.invitation()
            await until(
                pilot,
                lambda: all(line in screen(pilot.app) for line in qr_code(link).plain.split("\n")),
            )
            with Phone(link, shots, shots[0], lacks=["exposure"]) as phone:
                await until(pilot, "cannot lock exposure")
                await until(pilot, "fps")
                assert "Scan this" not in screen(pilot.app)
                await press(pilot, "space", "Stored I.")
                session.annotate("SECRET", "")
                await press(pilot, "space", "Stored I and B.")
                await until(pilot, lambda: phone.state["cue"]["step"] == "transmission")
                assert "SECRET" not in str(phone.state)
                await press(pilot, "space", "Triplet passed")
                await until(pilot, lambda: phone.state["cue"]["tone"] == "passed")


async def test_a_walk_through_comes_first_and_can_be_run_again(workspace):
    class Guided(SimCamera):
        tries = 0

        def walk_through(self):
            self.tries += 1
            yield f"Lock it, try {self.tries}."
            if self.tries == 1:
                raise CameraError("It is asleep.")
            yield "The lock holds."

    with sim_session(workspace, Guided()) as session:
        async with SessionApp(session).run_test() as pilot:
            await until(pilot, "Lock it, try 1.")
            for expected in (
                "It is asleep.",
                "Lock it, try 2.",
                "The lock holds.",
                "test the lock",
            ):
                await press(pilot, "enter", expected)
            await press(pilot, "l", "Lock it, try 3.")
            await press(pilot, "escape", "Glass in place")
            await press(pilot, "space", "Stored I.")
            await press(pilot, "l", "Lock it, try 4.")
            await press(pilot, "ctrl+c", lambda: pilot.app._exit)
