import io
import socket
import ssl
import time
from contextlib import closing, suppress
from datetime import timedelta

import ifaddr
import numpy as np
import pytest
from cryptography import x509
from PIL import Image

from kit import encode, scene, trouble, until
from standins.phone import NEW, STILLS, Phone, received
from unglass.capture.cameras.base import PREVIEW_PX, CameraError, Cue
from unglass.capture.cameras.phone import PhoneCamera, address, find, link, server
from unglass.capture.cameras.phone import camera as camera_module
from unglass.capture.session import Event
from unglass.core.errors import UnglassError
from unglass.core.words import Backing, Role
from unglass.dataset.triplet import Shot, Triplet

I, B, T = Role  # noqa: E741


@pytest.fixture
def phone(camera):
    phone = Phone(camera.invitation())
    phone.poll()
    return phone


@pytest.fixture
def time_out(camera, phone, aside, monkeypatch):
    """Let a trigger give up on an order that the phone has got, and return that order."""

    def time_out(role, claimed=True):
        shooting, order = aside(camera.trigger, NEW, role), phone.order()
        assert not claimed or phone.claim(order) == 200
        with monkeypatch.context() as patch:
            patch.setattr(camera_module, "SHOT_S", 0)
            with pytest.raises(CameraError, match=rf"has not sent {role.letter}"):
                shooting.result()
        return order

    return time_out


def stray(camera):
    exposure = camera.receive()
    assert exposure.stray
    return exposure.photos[0].data


def adapters(*pairs):
    return [ifaddr.Adapter(name, name, [ifaddr.IP(ip, 24, name)]) for name, ip in pairs]


@pytest.mark.parametrize(
    ("real", "others"),
    [
        ("wlp3s0", ["docker0", "br-1f2e", "tun0", "virbr0", "enp0s31f6"]),
        ("eth0", ["wg0", "tailscale0", "veth12"]),
        ("en0", ["utun3", "vmnet8", "bridge100"]),
        ("Intel(R) Ethernet I219", ["Hyper-V Virtual Ethernet Adapter", "TAP-Windows Adapter V9"]),
        ("Microsoft Wi-Fi Direct Virtual Adapter", ["VirtualBox Host-Only Ethernet Adapter"]),
    ],
)
def test_a_real_adapter_comes_first(real, others):
    made_up = adapters(*((name, "10.0.0.2") for name in others), (real, "192.168.1.7"))
    assert [name for _, name in address.reachable(made_up)][:1] == [real]


def test_finding_addresses(monkeypatch):
    useless = ("lo", "127.0.0.1"), ("eth1", "169.254.3.4"), ("wlan0", ("fe80::1", 0, 2))
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters(*useless))
    [nothing] = find()
    assert nothing.name is None
    assert "hotspot" in nothing.trouble
    with pytest.raises(UnglassError, match="on no network"):
        PhoneCamera()
    usable = ("docker0", "172.17.0.1"), ("wlan0", "172.20.10.2")
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters(*useless, *usable))
    assert [found.spec for found in find()] == ["phone:172.20.10.2", "phone:172.17.0.1"]


@pytest.mark.parametrize("bad", ["0.0.0.0", "laptop", "127.0.0.1:web", "127.0.0.1:70000"])
def test_a_bad_address_is_refused_before_anything_listens(bad, monkeypatch):
    monkeypatch.setattr(socket, "create_server", None)
    with pytest.raises(UnglassError, match="no IPv4 address of this computer"):
        PhoneCamera(bad)


def test_the_port_is_held_only_while_the_camera_is_open(camera, phone, aside):
    with pytest.raises(UnglassError, match="is taken"):
        PhoneCamera(phone.url.netloc)
    with phone.connect() as asleep:
        asleep.connect()
        polling = aside(phone.poll, wait=True)
        time.sleep(0.1)
        began = time.monotonic()
        camera.close()
        assert time.monotonic() - began < 1
    assert isinstance(polling.exception(), OSError)
    with closing(PhoneCamera(phone.url.netloc)) as again:
        assert again.invitation().startswith(f"https://{phone.url.netloc}/#")
        assert phone.call("/poll", "{}").status == 403


def test_the_link_is_short_and_the_certificate_suits_ios(camera, tmp_path):
    url = Phone(camera.invitation()).url
    assert len(url.fragment) * 6 >= 128
    assert len(url._replace(netloc="192.168.100.100:65535").geturl()) <= 53
    pem = ssl.get_server_certificate((url.hostname, url.port))
    certificate = x509.load_pem_x509_certificate(pem.encode())
    extension = certificate.extensions.get_extension_for_class
    assert [str(name.value) for name in extension(x509.SubjectAlternativeName).value] == [
        "127.0.0.1"
    ]
    assert x509.ExtendedKeyUsageOID.SERVER_AUTH in extension(x509.ExtendedKeyUsage).value
    assert certificate.not_valid_after_utc - certificate.not_valid_before_utc < timedelta(825)
    assert not list(tmp_path.iterdir())  # where the key passed through


def test_only_the_page_is_served_without_the_secret(camera):
    stranger = Phone(camera.invitation())
    for given in (None, "Bearer ", "Bearer é", stranger.headers["Authorization"][:-1]):
        for path in ("/poll", "/frame", "/meter", "/claim/1", "/still/1", "/", "/server.py"):
            # The body never comes, so an answer shows that it was not waited for.
            headers = {"Authorization": given, "Content-Length": "1000"}
            assert stranger.call(path, **headers).status == 403
    page = stranger.call("/", method="GET", Authorization=None)
    assert (page.status, page.headers["Referrer-Policy"]) == (200, "no-referrer")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert stranger.url.fragment not in page.text
    assert camera.invitation()


def test_bad_requests_print_nothing(camera, phone, capfd):
    with suppress(OSError), socket.create_connection(("127.0.0.1", phone.url.port)) as plain:
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        plain.recv(1)
    assert phone.call("/poll", **{"Content-Length": "many"}).status == 400
    assert phone.call("/poll", '{"trouble": "\\u001b[2J"}').status == 422
    with phone.connect() as cut_off:
        cut_off.request("POST", "/still/1", b"half", phone.headers | {"Content-Length": "9"})
    camera.close()
    assert capfd.readouterr() == ("", "")


def test_uploads_are_bounded_and_named_by_the_laptop(camera, phone, time_out):
    order = time_out(I)
    size = STILLS[0].index(b"\xff\xc0") + 5
    vast = STILLS[0][:size] + b"\x7f\xff\x7f\xff" + STILLS[0][size + 4 :]
    assert phone.send(order, b"", **{"Content-Length": server.MAX_STILL_BYTES + 1}) == 413
    assert phone.call("/frame", **{"Content-Length": server.MAX_FRAME_BYTES + 1}).status == 413
    assert phone.send(order, b"", **{"Transfer-Encoding": "chunked"}) == 411
    assert [phone.send(order, bad) for bad in (b"", b"<html>", vast)] == [422] * 3
    assert phone.call("/frame", encode(np.zeros((8, PREVIEW_PX + 1), np.uint8))).status == 422
    assert phone.send({"number": "../a.jpg"}, STILLS[0]) == 404
    assert phone.send({"number": 7}, STILLS[0]) == 410
    assert (camera.receive(), camera.preview()) == (None, None)
    named = {"Content-Disposition": 'attachment; filename="../a.py"'}
    assert phone.send(order, encode(scene(1), "PNG"), **named) == 200
    assert camera.receive().photos[0].name == "PHONE_0001.png"


def test_a_triplet_reaches_the_store_byte_for_byte(camera, session):
    with pytest.raises(CameraError, match="Scan the code"):
        session.shoot()
    with Phone(camera.invitation(), STILLS, lacks=["exposure", "focus"]):
        assert camera.invitation() is None
        assert "cannot lock exposure or focus" in camera.remark
        for _ in Role:
            session.shoot()
            assert Event.PASSED in list(session.poll())
        with pytest.raises(CameraError, match="could not take I"):
            session.shoot()
    assert [photo.data for photo in session.desk.photos(session.triplet).values()] == STILLS


def test_a_frame_is_acknowledged_once_it_is_shown(camera, phone, aside):
    sending = aside(phone.call, "/frame", STILLS[0])
    time.sleep(0.2)
    assert not sending.done()
    until(lambda: np.array_equal(camera.preview(), Image.open(io.BytesIO(STILLS[0]))))
    assert sending.result(timeout=1).status == 200
    assert camera.preview() is None


def test_a_silent_phone_is_reported_until_it_is_back(camera, phone, monkeypatch):
    monkeypatch.setattr(link, "SILENT_S", 1)
    with pytest.raises(CameraError, match="gone silent") as caught:
        camera.trigger(NEW, B)
    assert trouble(camera) == trouble(camera) == str(caught.value)
    assert camera.invitation() == phone.url.geturl()
    assert phone.poll()["order"] is None
    assert (trouble(camera), camera.invitation()) == ("", None)


def test_an_order_that_nobody_waits_for_cannot_be_claimed(camera, phone, time_out):
    order = time_out(B, claimed=False)
    assert (phone.claim(order), phone.send(order, STILLS[1])) == (410, 410)
    assert camera.receive() is None


def test_a_late_still_is_delivered_once(camera, phone, time_out):
    order = time_out(B)
    assert [phone.send(order, STILLS[1]) for _ in range(2)] == [200, 200]
    assert received(camera) == [STILLS[1]]
    assert (phone.send(order, STILLS[1]), received(camera)) == (200, [])


def test_two_orders_for_one_step_give_it_one_still(camera, phone, time_out, aside):
    first = time_out(B)
    shooting, second = aside(camera.trigger, NEW, B), phone.order()
    assert phone.claim(second) == phone.send(first, STILLS[1]) == 200
    shooting.result()
    assert camera.receive().photos[0].data == STILLS[1]
    phone.send(second, STILLS[2])
    assert (stray(camera), received(camera)) == (STILLS[2], [])


@pytest.mark.parametrize("early", [True, False])
def test_a_late_still_never_answers_for_another_role(camera, phone, time_out, aside, early):
    late = time_out(B)
    assert not early or phone.send(late, STILLS[1]) == 200
    shooting, order = aside(camera.trigger, NEW, I), phone.order()
    assert phone.send(late, STILLS[1]) == phone.claim(order) == phone.send(order, STILLS[0]) == 200
    shooting.result()
    assert camera.receive().photos[0].data == STILLS[0]
    assert (stray(camera), received(camera)) == (STILLS[1], [])


def test_a_late_still_gets_no_role_once_the_step_has_changed(camera, phone, time_out):
    order = time_out(B)
    camera.show(Cue(I, "Glass in place"))
    phone.send(order, STILLS[1])
    assert (stray(camera), received(camera)) == (STILLS[1], [])


def test_the_newest_page_takes_over_but_a_still_under_way_counts(camera, phone, time_out):
    order = time_out(I)
    Phone(phone.url.geturl()).poll()
    assert phone.call("/poll", "{}").status == phone.claim(order) == 409
    assert (phone.send(order, STILLS[0]), received(camera)) == (200, [STILLS[0]])


def test_which_locks_each_order_carries(camera, phone, aside):
    def order_for(triplet, role, still=STILLS[0]):
        shooting, order = aside(camera.trigger, triplet, role), phone.order()
        assert phone.claim(order) == phone.send(order, still) == 200
        shooting.result()
        return "meter" if order["meter"] else order["locks"].get("exposureTime")

    phone.locks = {"exposureMode": "manual", "exposureTime": 200}
    assert [order_for(NEW, role) for role in Role] == ["meter", pytest.approx(16.5, abs=0.1), 200]
    assert order_for(Triplet(id="one", location="Lab", backing=Backing.BLACK), B) == 200
    assert order_for(Triplet(id="one", location="Lab", shots={T: Shot("t")}), I) == 200
    assert order_for(NEW, I, still=encode(scene(1))) == "meter"
    assert order_for(NEW, B) == 200  # No EXIF would record a shorter one.
    assert order_for(Triplet(id="resumed", location="Lab"), T) is None
    assert "retake the triplet" in camera.remark
