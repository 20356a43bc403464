"""The page itself, in Chromium."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import cv2
import pytest
from playwright.sync_api import expect, sync_playwright

from kit import DATA, difference, moved, needs_data, scene, triplet, trouble, until
from standins.phone import NEW, STILLS, Phone, received
from unglass.capture.cameras.base import CameraError, Cue
from unglass.capture.cameras.phone import link
from unglass.core.image import read_image
from unglass.core.words import Role

I, B, T = Role  # noqa: E741
SIZE = (540, 400)


def luma_error(a, b):
    """Colour is left out, since video and JPEG halve its resolution."""
    return difference(*(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (a, b)))


class Rig:
    """Chromium, with a file for its camera."""

    def __init__(self, playwright, film, answer=""):
        self.film, flags = film, ()
        if film:
            film.touch()
            self.put(scene(99, SIZE))
            flags += (f"--use-file-for-fake-video-capture={film}",)
        flags += (
            *("--use-fake-device-for-media-stream", f"--use-fake-ui-for-media-stream{answer}"),
            *("--disable-background-networking", "--no-proxy-server"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        )
        self.browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        )

    def put(self, image):
        """Chromium reads the file anew for each frame, so it is changed in place."""
        self.image = image
        header = "YUV4MPEG2 W{} H{} F15:1 Ip A1:1 C420jpeg\nFRAME\n".format(*SIZE)
        with self.film.open("r+b") as film:
            film.write(header.encode() + cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420).tobytes())

    def open(self, url, script=""):
        page = self.browser.new_page(
            ignore_https_errors=True, viewport={"width": 390, "height": 844}
        )
        page.add_init_script(script)
        page.goto(url)
        return page

    def aim(self, camera, image):
        """Change the picture, and wait until the preview has it."""

        def is_seen(frame):
            return frame is not None and luma_error(frame, image) < min(luma_error(frame, old), 4)

        old = self.image
        self.put(image)
        until(lambda: is_seen(camera.preview()))


@pytest.fixture(scope="module")
def playwright():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def chromium(playwright, tmp_path_factory):
    return Rig(playwright, tmp_path_factory.mktemp("film") / "camera.y4m")


@pytest.fixture
def rig(chromium):
    chromium.put(scene(99, SIZE))
    yield chromium
    for context in chromium.browser.contexts:
        context.close()


def ready(camera):
    until(lambda: camera.preview() is not None)


def shoot(rig, session, images):
    for image in images:
        rig.aim(session.camera, image)
        session.shoot()
        list(session.poll())


def assert_stored(session, images):
    assert session.triplet.status == "ok"
    for role, image in zip(Role, images, strict=True):
        stored = read_image(session.desk.store.path(session.triplet, role))
        assert stored.shape == image.shape
        errors = [difference(stored, other) for other in images]
        assert difference(stored, image) == min(errors)
        assert luma_error(stored, image) < 1


def stub(**options):
    track = Path(__file__).parents[2] / "standins" / "track.js"
    return f"window.rig = {json.dumps(options | {'jpeg': list(STILLS[0])})};{track.read_text()}"


@pytest.mark.parametrize("script", ["", "delete window.ImageCapture"], ids=["photo", "video"])
def test_a_triplet_through_the_browser_with_a_retake_and_a_reload(rig, camera, session, script):
    page, images = rig.open(camera.invitation(), script), triplet(1, SIZE)
    shoot(rig, session, [*images[:2], moved(images[2], 8)[0]])
    assert [fault.code for fault in session.triplet.faults] == ["misaligned"]
    page.reload()
    shoot(rig, session, images[2:])
    assert_stored(session, images)
    assert "cannot lock exposure, focus or white balance" in camera.remark
    assert ("video-sized" in camera.remark) == bool(script)
    expect(page.locator("#remark")).to_contain_text(camera.remark)


@needs_data
def test_real_triplets_through_the_browser(rig, camera, session):
    rig.open(camera.invitation())
    for name in ("1", "2", "10"):
        folder = DATA / "sir2" / "Wildscene" / name
        images = [cv2.resize(read_image(folder / f"{kind}.jpg"), SIZE) for kind in "mrg"]
        shoot(rig, session, images)
        assert_stored(session, images)
    assert session.kept == 3


def test_the_page_shows_the_cue_as_text_and_says_when_the_laptop_has_gone(rig, camera):
    page = rig.open(camera.invitation())
    verdict = page.locator("#verdict")
    for tone, colour in (("passed", "rgb(10, 122, 51)"), ("failed", "rgb(192, 16, 32)")):
        camera.show(Cue(B, "Put the <i>mirror</i> up", f"<img src=x> {tone}", tone))
        expect(verdict).to_have_text(f"<img src=x> {tone}")
        expect(verdict).to_have_css("background-color", colour)
    expect(page.locator("header")).to_have_text("BPut the <i>mirror</i> up")
    camera.close()
    expect(verdict).to_contain_text("The laptop does not answer")


def test_a_page_without_the_secret_or_behind_another_says_so(rig, camera):
    url = camera.invitation()
    page = rig.open(url.partition("#")[0])
    expect(page.locator("#verdict")).to_contain_text("lacks the laptop's secret")
    assert camera.invitation() == url
    page.goto(url)
    ready(camera)
    Phone(url).poll()
    expect(page.locator("#verdict")).to_contain_text("Another page is the camera now")
    until(lambda: not page.evaluate("document.querySelector('video').srcObject.active"))


def test_a_refused_camera_is_explained_on_both_screens(playwright, camera):
    rig = Rig(playwright, None, answer="=deny")
    with closing(rig.browser):
        page = rig.open(camera.invitation())
        cure = until(lambda: trouble(camera))
        assert "Allow it in the settings" in cure
        expect(page.locator("#verdict")).to_have_text(cure)
        expect(page.locator("button")).to_be_visible()
        with pytest.raises(CameraError, match="Allow it in the settings"):
            camera.trigger(NEW, I)


def test_the_page_sends_a_still_again_until_it_is_acknowledged(rig, camera):
    lose_two_answers = """const send = fetch; window.sent = 0;
        window.fetch = async (path, options) => {
            const response = await send(path, options);
            if (path.startsWith("still") && ++sent < 3) throw new TypeError("Load failed");
            return response;
        }"""
    page = rig.open(camera.invitation(), lose_two_answers)
    ready(camera)
    camera.trigger(NEW, I)
    until(lambda: page.evaluate("sent") == 3)
    assert len(received(camera)) == 1


def test_a_failed_photo_restarts_the_camera_and_the_step_goes_on(rig, camera):
    fail_once = """const take = ImageCapture.prototype.takePhoto;
        ImageCapture.prototype.takePhoto = async function () {
            ImageCapture.prototype.takePhoto = take;
            this.track.stop();
            throw new DOMException("platform error", "UnknownError");
        }"""
    rig.open(camera.invitation(), fail_once)
    ready(camera)
    with pytest.raises(CameraError, match="could not take I"):
        camera.trigger(NEW, I)
    camera.trigger(NEW, I)
    assert len(received(camera)) == 1
    assert "video-sized" not in camera.remark


def test_a_page_that_wakes_takes_no_stale_order_and_stays_awake(rig, camera, aside, monkeypatch):
    script = """window.awake = []; let hidden = false;
        Object.defineProperty(document, "hidden", { get: () => hidden });
        navigator.wakeLock.request = async () => awake[awake.push({ released: false }) - 1];
        window.hide = (now) => {
            hidden = now;
            if (hidden) awake.at(-1).released = true;
            document.dispatchEvent(new Event("visibilitychange"));
        };
        const take = ImageCapture.prototype.takePhoto, send = fetch; window.taken = 0;
        ImageCapture.prototype.takePhoto = function () { taken++; return take.call(this); };
        window.fetch = async (path, options) => {  // It falls asleep just as the order comes.
            const response = await send(path, options);
            if (path === "claim/1" && response.ok) hide(true);
            return response;
        }"""
    page = rig.open(camera.invitation(), script)
    ready(camera)
    shooting = aside(camera.trigger, NEW, B)
    until(lambda: page.evaluate("document.hidden"))
    with monkeypatch.context() as patch:
        patch.setattr(link, "SILENT_S", 0.3)
        with pytest.raises(CameraError, match="gone silent"):
            shooting.result()
    page.evaluate("hide(false)")
    camera.trigger(NEW, T)
    assert page.evaluate("[taken, awake.length]") == [1, 2]
    assert camera.receive().photos[0].name.startswith("PHONE_0002.")
    assert camera.receive() is None


def test_locks_are_held_through_a_triplet_on_a_stubbed_track(rig, camera):
    page = rig.open(camera.invitation(), stub())
    ready(camera)
    camera.trigger(NEW, I)
    page.evaluate("document.querySelector('video').srcObject.getTracks()[0].stop()")
    camera.trigger(NEW, B)
    shots = page.evaluate("rig.shots")
    page.reload()
    camera.trigger(NEW, T)
    held = dict.fromkeys(["exposureMode", "focusMode", "whiteBalanceMode"], "manual")
    held |= {"exposureTime": 200, "iso": 400, "focusDistance": 1.5}  # 1/50 s and 400 by EXIF
    held |= {"imageWidth": 4000, "imageHeight": 3000, "fillLightMode": "off"}
    darker = held | {"exposureTime": pytest.approx(200 / 2**3.6)}
    assert shots + page.evaluate("rig.shots") == [held, darker, held]
    assert camera.remark == ""
    camera.show(Cue(I, "Glass in place"))
    until(lambda: set(page.evaluate("rig.now").values()) == {"continuous"})


def test_locks_that_do_not_take_are_named_on_a_stubbed_track(rig, camera):
    script = stub(focusDistance=0, blackens="exposureMode", ignores="whiteBalanceMode")
    page = rig.open(camera.invitation(), script)
    ready(camera)
    camera.trigger(NEW, I)
    [shot] = page.evaluate("rig.shots")
    assert shot["exposureMode"] == shot["focusMode"] == "continuous"
    assert "cannot lock exposure, focus or white balance" in camera.remark
