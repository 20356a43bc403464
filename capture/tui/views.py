"""The pictures, the verdict and the list of triplets, which the session and the review share."""

from collections.abc import Container, Sequence
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container as Box
from textual.containers import Grid
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import DataTable, Static
from textual_image.widget import Image as ImageWidget

from ...core.arrays import RGB, size_of
from ...core.errors import UnglassError
from ...core.image import fit, resize
from ...core.words import Role, printable
from ...dataset.triplet import Status, Triplet
from ..desk import Desk
from ..wording import headline

DIFFERENCE = "difference"
_THUMBNAIL_PX = 512
_COLOURS = {Status.OK: "green", Status.ACCEPTED: "yellow", Status.FLAGGED: "bold red"}


def thumbnails(desk: Desk, triplet: Triplet | None) -> dict[str, RGB]:
    """Return the triplet's pictures and |I − T|, unwarped so that any shift shows as edges."""
    if not triplet:
        return {}
    images: dict[str, RGB] = {}
    turns = triplet.report.turns if triplet.report else {}
    photos = {}
    with suppress(UnglassError):  # A damaged triplet must still be there to exclude.
        photos = desk.photos(triplet)
    for role, photo in photos.items():
        with suppress(UnglassError):
            small = resize(photo.preview, fit(size_of(photo.preview), _THUMBNAIL_PX))
            images[role] = np.rot90(small, turns.get(role, 0))
    if Role.BLENDED in images and Role.TRANSMISSION in images:
        blended = images[Role.BLENDED]
        difference = cv2.absdiff(blended, resize(images[Role.TRANSMISSION], size_of(blended)))
        images[DIFFERENCE] = cv2.convertScaleAbs(difference, alpha=2)
        if report := triplet.report:
            scale = blended.shape[1] / (report.width_px or 1)
            moved = [
                np.multiply(outline, scale).astype(np.int32) for outline in report.motion_outlines
            ]
            cv2.polylines(
                images[DIFFERENCE], moved, isClosed=True, color=(255, 0, 255), thickness=12
            )
    return images


class Pictures(Grid):
    def compose(self) -> ComposeResult:
        titles = {str(role): f"{role.letter} {role}" for role in Role} | {DIFFERENCE: "2·|I − T|"}
        for name, title in titles.items():
            with Box(id=name, classes="frame") as frame:
                frame.border_title = title
                yield ImageWidget(classes="picture")

    def show(
        self, images: dict[str, RGB], triplet: Triplet | None, step: Role | None = None
    ) -> None:
        failed = {fault.role for fault in triplet.faults} if triplet else set()
        for frame in self.children:
            image = images.get(str(frame.id))
            frame.query_one(ImageWidget).image = None if image is None else Image.fromarray(image)
            frame.set_class(frame.id in failed, "failed").set_class(frame.id == step, "next")


class Verdict(Static):
    def show(self, triplet: Triplet | None, advice: str = "") -> None:
        text = Text()
        if triplet:
            text.append(headline(triplet), "bold").append(f"  {advice}")
            findings = triplet.report.findings if triplet.report and not triplet.discarded else ()
            for finding in sorted(findings, key=lambda finding: finding not in triplet.faults):
                text.append(
                    f"\n{printable(finding.message)}", "" if finding in triplet.faults else "dim"
                )
            if labels := [f"#{tag}" for tag in triplet.tags] + [triplet.note] * bool(triplet.note):
                text.append(f"\n{printable(' '.join(labels))}", "italic")
        self.update(text)
        self.set_class(bool(triplet and triplet.faults), "failed")
        self.set_class(bool(triplet and triplet.status.is_kept), "passed")


class TripletTable(DataTable[Text]):
    """One row for each triplet, keyed by its id."""

    def __init__(self, *columns: str) -> None:
        super().__init__(cursor_type="row")
        self._names = columns
        self._cells: dict[str, list[Text]] = {}

    def on_mount(self) -> None:
        for name in self._names:
            self.add_column(name, key=name)

    def show(self, triplets: Sequence[Triplet], desk: Desk, marked: Container[str] = ()) -> None:
        """Add the rows that are new, and redraw only the cells that have changed."""
        scenes = dict.fromkeys(t.scene for t in desk.triplets.values() if t.scene)
        numbers = {scene: str(number) for number, scene in enumerate(scenes, 1)}
        for triplet in triplets:
            shift_px = triplet.report and triplet.report.shift_px
            values = {
                " ": Text("●" if triplet.id in marked else " ", "bold"),
                "Day": Text(f"{triplet.started:%d %b}"),
                "Time": Text(f"{triplet.started:%H:%M:%S}"),
                "Location": Text(printable(triplet.location)),
                "Status": Text(triplet.status, _COLOURS.get(triplet.status, "dim")),
                "Shift": Text("" if shift_px is None else f"{shift_px:.1f} px"),
                "Scene": Text(numbers.get(triplet.scene or "", "")),
                "Backing": Text(triplet.backing or "?"),
                "Glass": Text(f"{triplet.glass_mm:g} mm" if triplet.glass_mm else "?"),
            }
            cells, before = [values[name] for name in self._names], self._cells.get(triplet.id)
            self._cells[triplet.id] = cells
            if before is None:
                self.add_row(*cells, key=triplet.id)
                continue
            for name, old, new in zip(self._names, before, cells, strict=True):
                if old != new:
                    self.update_cell(triplet.id, name, new, update_width=len(new) > len(old))


class KeyBar(Widget):
    """Every key of the app. Textual's footer has one line, and at 80 columns would hide half."""

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def _lines(self, width: int) -> list[Content]:
        keys = {
            binding.key_display or binding.key: binding.description
            for binding in self.app.BINDINGS
            if isinstance(binding, Binding) and self.app.check_action(binding.action, ())
        }
        lines = [Content()]
        for key, what in keys.items():
            item = Content.assemble((key, "bold $footer-key-foreground"), f" {what}  ")
            if len(lines[-1]) + len(item) - 2 > width:
                lines.append(Content())
            lines[-1] += item
        return [line.rstrip() for line in lines]
