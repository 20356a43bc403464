"""What a session on the full screen asks of the photographer."""

import asyncio

from ...core.words import Backing, printable
from ...dataset.triplet import parse_glass_mm
from ..cameras.base import Camera, CameraError, Dial
from ..session import Session
from ..wording import missed, offer
from .app import DeskApp
from .dialogs import Choice, Form
from .views import Pictures, thumbnails


async def set_up(app: DeskApp, session: Session) -> None:
    """Offer the unfinished triplet, and ask what is not known of the rig."""
    if unfinished := session.unfinished():
        images = await asyncio.to_thread(thumbnails, session.desk, unfinished)
        app.query_one(Pictures).show(images, unfinished)
        answers = {"Go on with it": True, "Leave it, and start a new one": False}
        if await app.push_screen_wait(Choice(offer(unfinished), answers)):
            with app.complaining():
                await asyncio.to_thread(session.resume, unfinished)
        if names := session.missed(unfinished):
            app.notify(printable(missed(names)), severity="warning", timeout=30, markup=False)
    if not session.backing:
        backings = {"A mirror": Backing.MIRROR, "Black cloth": Backing.BLACK}
        question = "What stands behind the glass for B?"
        session.backing = await app.push_screen_wait(Choice(question, backings))
    if not session.glass_mm:
        field = {"Glass thickness in mm (empty if unknown)": ""}
        session.glass_mm = await app.push_screen_wait(Form[float | None](field, parse_glass_mm))


async def walk_through(app: DeskApp, camera: Camera) -> bool:
    """Tell whether the camera has one. Hold `app.busy`, so that no test shot is stored."""
    steps, has_steps = camera.walk_through(), False
    answers = {"Go on": True, "Skip the test": False}
    while True:
        try:
            step = await asyncio.to_thread(next, steps, "")
        except CameraError as error:
            step, steps = str(error), camera.walk_through()
        has_steps |= bool(step)
        if not step or not await app.push_screen_wait(Choice[bool](step, answers)):
            return has_steps


async def ask_setting(app: DeskApp, dials: dict[str, Dial]) -> tuple[str, str] | None:
    rows = {f"{name:<15}{dial.value}": name for name, dial in dials.items()}
    if not (name := await app.push_screen_wait(Choice("Which setting, for the next I?", rows))):
        return None
    now = dials[name].value
    choices = dials[name].choices or [now]
    first = choices.index(now) if now in choices else 0
    value = await app.push_screen_wait(Choice(name, {c: c for c in choices}, first))
    return (name, value) if value else None
