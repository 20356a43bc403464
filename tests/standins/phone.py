"""A phone without a browser: the page's side of the protocol, over real HTTPS."""

import http.client
import json
import ssl
import threading
import uuid
from contextlib import closing, suppress
from urllib.parse import urlsplit

from kit import encode, triplet
from unglass.core.words import Backing
from unglass.dataset.triplet import Triplet

STILLS = [encode(image, exposure=(0.02, 1.8, 400)) for image in triplet(0)]
NEW = Triplet(id="one", location="Lab", backing=Backing.MIRROR)


def received(camera):
    return [exposure.photos[0].data for exposure in iter(camera.receive, None)]


class Phone:
    """Opens the link of `camera.invitation()`.

    In a `with` block it answers each order with the next of `stills` (JPEG bytes; add more at any
    time), and streams `frame`. Outside of one, a test makes its moves by hand. `status` is what it
    says of itself, such as `lacks=["exposure"]` or `trouble="refused"`.
    """

    def __init__(self, link, stills=(), frame=None, **status):
        self.url = urlsplit(link)
        self.stills, self.frame, self.status = list(stills), frame, {"ready": True} | status
        self.headers = {"Authorization": f"Bearer {self.url.fragment}", "Page": uuid.uuid4().hex}
        self.state = {}  # the laptop's last word: cue, order, locks, trouble and remark
        self.locks = {}  # what it finds when it meters
        self._seen, self._left = "", threading.Event()

    def __enter__(self):
        self._left = threading.Event()
        self.poll()
        for step in (self._obey, self._stream):
            threading.Thread(target=self._repeat, args=[step, self._left], daemon=True).start()
        return self

    def __exit__(self, *_):
        """Fall silent, as a phone that goes to sleep. It may be entered again."""
        self._left.set()

    def connect(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # as its owner taps
        return closing(http.client.HTTPSConnection(self.url.netloc, timeout=10, context=context))

    def call(self, path, body=b"", method="POST", **headers):
        """Return the response, with its body as `text`. A header that is None is left out."""
        headers = {name: v for name, v in (self.headers | headers).items() if v is not None}
        with self.connect() as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    def poll(self, wait=False):
        body = json.dumps(self.status | {"seen": self._seen if wait else ""})
        if (response := self.call("/poll", body)).status != 200:
            raise ConnectionRefusedError(response.status)
        self._seen, self.state = response.text, json.loads(response.text)
        return self.state

    def order(self):
        """Wait for an order, and return it."""
        self.poll()
        for _ in range(10):
            if order := self.state["order"] or self.poll(wait=True)["order"]:
                return order
        raise TimeoutError("no order came")

    def claim(self, order):
        locks = self.locks if order["meter"] else order["locks"]
        return self.call(f"/claim/{order['number']}", json.dumps(locks)).status

    def send(self, order, still, **headers):
        return self.call(f"/still/{order['number']}", still, **headers).status

    def _obey(self, left):
        order = self.poll(wait=True)["order"]
        if order and not left.is_set():
            if not self.stills:
                self.status["failed"] = order["number"]
            elif self.claim(order) == 200:
                self.send(order, self.stills.pop(0))

    def _stream(self, left):
        if self.frame:
            self.call("/frame", self.frame)
        left.wait(0.05)

    def _repeat(self, step, left):
        with suppress(OSError, http.client.HTTPException):  # The laptop has gone.
            while not left.is_set():
                step(left)
