"""A capture session: the protocol, joined to a camera and the store. Both interfaces drive this."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from enum import Enum, auto
from typing import NoReturn, Self

from msgspec.structs import replace

from ..core.checks import DEFAULT_LIMITS
from ..core.errors import UnglassError, UnreadableImageError, explain
from ..core.files import exclusive, safe_name
from ..core.likeness import is_elsewhere
from ..core.words import MAX_SHIFT_PERCENT, Backing, Role
from ..dataset.store import Change
from ..dataset.triplet import Shot, Status, Triplet, new_id
from ..dataset.workspace import Workspace
from . import protocol
from .cameras.base import Camera, CameraError, Cue, Dial, Exposure, Tone, meters_anew
from .desk import Desk
from .wording import headline


class Event(Enum):
    STORED = auto()  # A shot is safe on disk, and its check has begun.
    PASSED = auto()
    FAILED = auto()
    UPDATED = auto()


POLL_S = 0.05
RINGS = {Event.PASSED: 1, Event.FAILED: 3}  # for someone who is not looking at the screen
RING_GAP_S = 0.2


class Session:
    """Use it in a `with` block, from one thread at a time. The block's end closes the camera.

    Its moves apply to `triplet`, which stays in hand until the first shot of the next one.
    """

    def __init__(
        self,
        location: str,
        camera: Camera,
        *,
        workspace: Workspace | None = None,
        backing: Backing | None = None,
        glass_mm: float | None = None,
        max_shift_percent: float = MAX_SHIFT_PERCENT,
    ) -> None:
        self.desk = Desk(workspace)
        self.camera, self.backing, self.glass_mm = camera, backing, glass_mm
        self.max_shift_percent = max_shift_percent
        self.location = self.desk.location_named(location)
        self.next_is_new_scene = False
        self._next: Triplet | None = None  # fired for, but with no shot yet
        self._held = ""
        self._fired = False  # for a shot that is not received yet
        self._in_hand: Exposure | None = None  # received, but not stored yet
        self._hindrance = ""  # why it is not
        self._unchecked: str | None = None  # stored, but not checked yet
        self._stored: dict[int, tuple[str, str]] = {}  # exposure number -> triplet and shot ids
        self._touched: set[str] = set()
        self._cue: Cue | None = None
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        lock = self.desk.store.root / f".{safe_name(self.location.casefold())}.session.lock"
        busy = f"Another session is running at {self.location}. Quit it first."
        with ExitStack() as opened:
            opened.callback(self.camera.close)
            opened.enter_context(exclusive(lock, busy))
            self._exit = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()
        if self._in_hand:  # A phone's browser keeps no copy, so this must not pass unnoticed.
            names = " and ".join(photo.name for photo in self._in_hand.photos)
            raise UnglassError(
                f"{self._hindrance} The last shot, {names}, is not stored. Shoot it or copy it in "
                "again in the next session.".lstrip()
            )

    @property
    def triplet(self) -> Triplet | None:
        return self.desk.triplets.get(self._held)

    @property
    def step(self) -> Role:
        """The role that the next shot will get."""
        return (self.triplet and protocol.next_role(self.triplet)) or Role.BLENDED

    @property
    def under_way(self) -> Triplet | None:
        """The triplet that the next shot goes to, unless that begins a new one."""
        return self.triplet if self.triplet and protocol.next_role(self.triplet) else None

    @property
    def instruction(self) -> str:
        return protocol.instruction(self.step, self.backing)

    @property
    def shot(self) -> list[Triplet]:
        """The triplets that this session has worked on."""
        return [self.desk.triplets[id] for id in sorted(self._touched)]

    @property
    def kept(self) -> int:
        return sum(triplet.status.is_kept for triplet in self.shot)

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self.desk.store.root).free

    def unfinished(self) -> Triplet | None:
        """Return the last triplet of this location, if it was left before it was done."""
        here = [
            triplet
            for triplet in self.desk.triplets.values()
            if (triplet.location, triplet.simulated) == (self.location, self.camera.simulated)
            if triplet.shots
        ]
        return here[-1] if here and here[-1].status in (Status.UNFINISHED, Status.FLAGGED) else None

    def missed(self, triplet: Triplet) -> list[str]:
        """Name the camera's files that are about as new as `triplet`, and are not stored."""
        stored = {file.name for file in self.desk.stored_files()}
        since = triplet.started.timestamp() - 60
        return [name for name in self.camera.earlier_files(since) if name not in stored]

    def resume(self, triplet: Triplet) -> None:
        """Go on with `triplet`. Its backing and glass hold wherever the session was given none."""
        self.backing, self.glass_mm = (
            self.backing or triplet.backing,
            self.glass_mm or triplet.glass_mm,
        )
        self.desk.triplets[triplet.id] = self.desk.store.update(triplet)
        self.desk.settle(triplet.id)
        self._hold(triplet)

    def shoot(self) -> None:
        """Fire the camera. The shot comes through `poll`."""
        if self._in_hand:
            raise UnglassError(f"The last shot is not stored yet. {self._hindrance}")
        if self.camera.fires:
            triplet, role = self._target(retaking=True)
            self.camera.trigger(self._as_rigged(triplet), role)
            self._fired = True

    def free_dials(self) -> dict[str, Dial]:
        """Return the camera's dials, unless they are held for the triplet under way."""
        if not meters_anew(self.under_way, self.step):
            raise UnglassError("The settings are held for this triplet. Finish it, or retake it.")
        return self.camera.dials()

    def turn(self, dial: str, value: str) -> None:
        """Set one of the camera's dials. Case, and a leading f/, do not matter."""
        dials = self.free_dials()
        name = _among(dial, list(dials), f"{self.camera.name} has no dial {dial!r}")
        self.camera.turn(name, _among(value, dials[name].choices, f"The {name} cannot be {value}"))

    def poll(self) -> Iterator[Event]:
        """Store and check the next shot, if one has come. After an error, this picks up there."""
        if not self._unchecked:
            self._cue_camera()
            self._in_hand = self._in_hand or self.camera.receive()
            if not self._in_hand:
                return
            self._fired, self._hindrance = False, ""
            try:
                if self._in_hand.stray:
                    self._put_aside(self._in_hand)
                self._unchecked, self._in_hand = self._store(self._in_hand), None
            except (UnglassError, OSError) as error:
                self._hindrance = explain(error)
                raise
        if self.desk.triplets[self._unchecked].report is None:
            yield Event.STORED
            self.desk.judge(self._unchecked)
            yield Event.FAILED if self.desk.triplets[self._unchecked].faults else Event.PASSED
        id, self._unchecked = self._unchecked, None
        self._cue_camera()
        self.desk.propose_scene(id)
        yield Event.UPDATED

    def catch_up(self) -> None:
        """Store and check a shot that an interface left under way when it was stopped."""
        if self._fired or self._unchecked:
            list(self.poll())

    def retake(self, role: Role | None = None) -> None:
        """Ask again for one shot, or for the whole triplet."""
        self._change(lambda triplet: protocol.retake(triplet, role))

    def accept(self) -> None:
        if not (self.triplet and self.triplet.faults):
            raise UnglassError("Nothing has failed, so there is nothing to accept.")
        self._change(protocol.accept)

    def discard(self) -> None:
        self._change(protocol.discard)

    def annotate(self, note: str, tags: str, triplet: Triplet | None = None) -> None:
        self._change(lambda now: protocol.annotate(now, note, tags), triplet)

    def new_scene(self) -> None:
        """Call the triplet under way a new scene; between triplets, the next one."""
        if self.under_way:
            self._change(protocol.set_apart)
        else:
            self.next_is_new_scene = not self.next_is_new_scene

    def undo(self) -> None:
        self._hold(self.desk.undo()[0])

    def _change(self, change: Change, triplet: Triplet | None = None) -> None:
        if not (triplet := triplet or self.triplet):
            raise UnglassError("There is no triplet yet. Shoot I first.")
        self.desk.change([triplet], change)

    def _hold(self, triplet: Triplet) -> None:
        self._held = triplet.id
        self._touched.add(triplet.id)

    def _as_rigged(self, triplet: Triplet) -> Triplet:
        """A resumed triplet may have been begun with another backing."""
        return replace(triplet, backing=self.backing or triplet.backing)

    def _cue_camera(self) -> None:
        cue = Cue(self.step, self.instruction)
        if last := self.triplet:
            verdict = " ".join([headline(last), *(fault.message for fault in last.faults)])
            tone: Tone = "failed" if last.faults else "passed" if last.status.is_kept else ""
            cue = Cue(
                cue.step, cue.instruction, verdict, tone, self.under_way and self._as_rigged(last)
            )
        if cue != self._cue:
            self._cue = cue
            self.camera.show(cue)

    def _put_aside(self, stray: Exposure) -> NoReturn:
        triplet = self.triplet or self._target(retaking=True)[0]
        self.desk.add_shot(triplet, stray.photos, protocol.put_aside, shot_id := new_id())
        self._stored[stray.number] = triplet.id, shot_id
        self._in_hand, folder = None, self.desk.store.folder(triplet) / "aside"
        raise CameraError(f"A photo came after its step was over. It is kept in {folder}.")

    def _target(self, retaking: bool) -> tuple[Triplet, Role]:
        if self.triplet and (role := protocol.next_role(self.triplet, retaking)):
            return self.triplet, role
        self._next = self._next or Triplet(
            id=new_id(),
            location=self.location,
            backing=self.backing,
            glass_mm=self.glass_mm,
            simulated=self.camera.simulated,
            max_shift_percent=self.max_shift_percent,
        )
        return self._next, Role.BLENDED

    def _moved_on(self, exposure: Exposure) -> bool:
        """Tell whether a photographer who missed a verdict has gone on to another scene."""
        triplet, limits = self.triplet, DEFAULT_LIMITS
        if not (self.camera.pushes and triplet and triplet.faults) or triplet.missing:
            return False
        if self.step is Role.REFLECTION or any(fault.is_fatal for fault in triplet.faults):
            return False
        with suppress(UnreadableImageError):
            held = [photo.gray for photo in self.desk.photos(triplet).values()]
            return is_elsewhere(exposure.photos[0].gray, held, limits.blank, limits.unrelated)
        return False

    def _store(self, exposure: Exposure) -> str:
        """Return the id of the triplet that the exposure went to."""
        if exposure.number in self._stored:
            id, shot_id = self._stored[exposure.number]
            self.desk.add_shot(self.desk.triplets[id], exposure.photos, protocol.completed, shot_id)
            return id
        triplet, role = self._target(retaking=not (exposure.queued or self._moved_on(exposure)))
        begins = triplet is self._next

        def place(now: Triplet, shot: Shot) -> Triplet:
            if role is Role.REFLECTION:  # A resumed triplet may have been begun with another.
                now = protocol.correct(now, None, self.backing, None)
            if begins and self.next_is_new_scene:
                now = protocol.set_apart(now)
            return protocol.with_shots(now, {role: shot})

        self.desk.add_shot(triplet, exposure.photos, place)
        self._hold(triplet)
        self._stored[exposure.number] = triplet.id, self.desk.triplets[triplet.id].shots[role].id
        if begins:
            self._next, self.next_is_new_scene = None, False
        return triplet.id


def _among(typed: str, choices: Sequence[str], refusal: str) -> str:
    def plain(text: str) -> str:
        return text.lower().strip().removeprefix("f/").removeprefix("f").replace(",", ".")

    for choice in choices:
        if plain(choice) == plain(typed):
            return choice
    raise UnglassError(f"{refusal}. On offer: {', '.join(choices) or 'nothing, in this mode'}.")
