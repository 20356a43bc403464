"""`capture session --no-tui`: the same session, through lines of text."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from queue import Empty, Queue
from time import sleep

from rich.console import Console

from ..core.command import say
from ..core.errors import UnglassError, explain
from ..core.stopping import stopping_when_ready
from ..core.words import Role
from ..dataset.triplet import parse_glass_mm
from .cameras.base import Camera, CameraError
from .invitation import HOW, qr_code
from .questions import ask_backing
from .session import POLL_S, RING_GAP_S, RINGS, Session
from .wording import choices, headline, missed, offer

KEYS = (
    "Type a letter, then Enter: r retake the triplet, 1/2/3 retake I/B/T, a accept, d discard, "
    "u undo, n new scene, 'note TEXT', 'tags WORDS', 'set DIAL VALUE', q quit."
)


def run_prompts(session: Session, count: int | None = None) -> None:
    """Drive `session` from standard input until `count` triplets are kept or the user quits."""
    lines = _Lines()
    _set_up(session, lines.wait if sys.stdin.isatty() else None)
    with stopping_when_ready() as stop:
        _drive(session, lines, count, stop)


def _drive(session: Session, lines: "_Lines", count: int | None, stop: threading.Event) -> None:
    say(KEYS)
    _show(session)
    trouble = ""
    news: tuple[str, str | None] = "", None
    while True:
        news = _tell_news(session.camera, *news)
        try:
            for event in session.poll():
                if event in RINGS:
                    if sys.stdin.isatty() and not session.camera.simulated:
                        lines.drop_enters()  # A second press must not shoot B before its backing.
                    _show(session, count)
                    _ring(RINGS[event])
            trouble = ""
        except (UnglassError, OSError) as error:
            if lines.ended and isinstance(error, OSError):
                raise  # Nobody is there to make room on the disk.
            if trouble != (trouble := explain(error)):
                say(trouble)
        if stop.is_set() or (count and session.kept >= count):
            return
        is_alone = lines.ended and not session.camera.pushes
        line = None if is_alone else lines.next(POLL_S)
        if is_alone:
            # Only the simulator can move its own glass. It gives up on a triplet at the third try.
            stuck = session.triplet and session.triplet.faults and len(session.triplet.aside) > 1
            line = "q" if not (session.camera.simulated and count) else "d" if stuck else ""
        if line is not None and line.lower() in ("q", "quit"):
            return
        try:
            if line:
                _obey(session, line)
                _show(session, count)
            elif line is not None:
                session.shoot()
        except (UnglassError, OSError) as error:
            say(explain(error))


def _set_up(session: Session, read: Callable[[], str] | None) -> None:
    """Ask what is not known. With nobody to ask, go on with today's work, and guess nothing."""

    def ask(question: str) -> str:
        say(question)
        return read().lower() if read else ""

    if unfinished := session.unfinished():
        recent = datetime.now(UTC) - unfinished.started < timedelta(hours=12)
        if not ask(f"{offer(unfinished)} [Y/n]").startswith("n") and (read or recent):
            session.resume(unfinished)
        if names := session.missed(unfinished):
            say(missed(names))
    if read and not session.backing:
        session.backing = ask_backing(read)
    while read and not session.glass_mm:
        try:
            session.glass_mm = parse_glass_mm(ask("Glass thickness in mm? (Enter: unknown)"))
            break
        except UnglassError as error:
            say(str(error))
    if read:
        _walk_through(session.camera, ask)


def _walk_through(camera: Camera, ask: Callable[[str], str]) -> None:
    steps = camera.walk_through()
    while True:
        try:
            step = next(steps, "")
        except CameraError as error:
            step, steps = str(error), camera.walk_through()
        answer = ask(f"{step} (Enter goes on, s skips)") if step else "s"
        if answer in ("q", "quit"):
            raise KeyboardInterrupt
        if answer in ("s", "skip"):
            return


def _tell_news(camera: Camera, remark: str, link: str | None) -> tuple[str, str | None]:
    """Tell what the camera now remarks and invites to, where that differs from before."""
    if remark != (remark := camera.remark) and remark:
        say(remark)
    if link != (link := camera.invitation()) and link:
        Console(stderr=True).print(qr_code(link))
        say(f"{HOW}\n{link}")
    return remark, link


def _set(session: Session, words: str) -> None:
    """Turn the dial that `words` begin with, then list the dials."""
    if words.strip():
        dials = (name for name in session.camera.dials() if words.lower().startswith(name.lower()))
        name = next(dials, words.split()[0])
        session.turn(name, words[len(name) :])
    say(
        "; ".join(f"{name} {dial.value}" for name, dial in session.camera.dials().items())
        or "This camera has no dials."
    )


def _obey(session: Session, line: str) -> None:
    word, _, rest = line.partition(" ")
    note, tags = (session.triplet.note, session.triplet.tags) if session.triplet else ("", ())
    moves: dict[str, Callable[[], None]] = {
        **{str(n): partial(session.retake, role) for n, role in enumerate(Role, 1)},
        **{move.__name__: move for move in (session.retake, session.accept, session.discard)},
        "undo": session.undo,
        "new": session.new_scene,
    }
    moves |= {name[0]: move for name, move in moves.items()}
    moves["note"] = partial(session.annotate, rest, " ".join(tags))
    moves["tags"] = partial(session.annotate, note, rest)
    moves["set"] = partial(_set, session, rest.strip())
    moves.get(word.lower(), partial(say, KEYS))()


def _show(session: Session, count: int | None = None) -> None:
    if triplet := session.triplet:
        say(headline(triplet))
        for finding in triplet.report.findings if triplet.report and not triplet.discarded else ():
            say(f"  {finding.severity}: {finding.code}: {finding.message}")
        if triplet.faults:
            say(choices(session.step))
    if not count or session.kept < count:
        how = "Enter shoots." if session.camera.fires else "Waiting for the photo."
        scene = " (new scene)" if session.next_is_new_scene else ""
        say(f"[{session.step.letter} {session.step}]{scene} {session.instruction}. {how}")


def _ring(times: int) -> None:
    for ring in range(times if sys.stderr.isatty() else 0):
        sleep(RING_GAP_S if ring else 0)
        print("\a", end="", file=sys.stderr, flush=True)


class _Lines:
    """Standard input, read on the side so that a camera is heard while nobody types."""

    def __init__(self) -> None:
        self.ended = False
        self._queue: Queue[str | None] = Queue(maxsize=100)
        threading.Thread(target=self._fill, daemon=True).start()

    def next(self, timeout_s: float | None) -> str | None:
        with suppress(Empty):
            line = self._queue.get(timeout=timeout_s)
            self.ended = line is None
            return line
        return None

    def drop_enters(self) -> None:
        while self._queue.queue and self._queue.queue[0] == "":
            self._queue.get()

    def wait(self) -> str:
        if (line := self.next(None)) is None:
            raise KeyboardInterrupt
        return line

    def _fill(self) -> None:
        # Unbuffered, for Python aborts at exit if a thread is blocked on a buffered stream.
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stream:
            for line in stream:
                self._queue.put(line.decode(errors="replace").strip())
        self._queue.put(None)
