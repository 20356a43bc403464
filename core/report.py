"""What the checks say about a sample."""

from enum import StrEnum
from typing import Any, Literal

import msgspec

from .words import Role

Severity = Literal["error", "warning"]
Outline = tuple[tuple[int, int], ...]  # a polygon's corners (x, y) in I, at full size


class Code(StrEnum):
    MISALIGNED = "misaligned"
    UNMEASURABLE = "unmeasurable"
    MOTION = "motion"
    BLURRED = "blurred"
    EXPOSURE_DRIFT = "exposure_drift"
    COLOUR_DRIFT = "colour_drift"
    CLIPPED = "clipped"
    SWAPPED = "swapped"
    NO_REFLECTION = "no_reflection"
    DUPLICATE = "duplicate"
    DIFFERENT_SCENE = "different_scene"
    SIZE_MISMATCH = "size_mismatch"
    BACKING_MISSING = "backing_missing"
    MISSING_FILE = "missing_file"
    UNREADABLE = "unreadable"
    LEAKAGE = "leakage"


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    code: Code
    severity: Severity
    message: str
    role: Role | None = None  # the shot at fault
    outlines: tuple[Outline, ...] = ()  # where, for `motion`
    samples: tuple[str, ...] = ()  # which, for a finding across samples

    @property
    def is_fatal(self) -> bool:
        """Whether there is no picture to keep, so that nobody can accept it."""
        return self.code in (Code.UNREADABLE, Code.MISSING_FILE)


class Report(msgspec.Struct, frozen=True):
    """Findings, and the measures behind them. A measure is None where it could not be taken."""

    findings: tuple[Finding, ...] = ()
    shift_px: float | None = None
    matrix: tuple[tuple[float, ...], ...] | None = None  # transmission pixel -> blended pixel
    turns: dict[Role, int] = {}  # anticlockwise quarter turns that make a shot stand as I does
    width_px: int | None = None
    height_px: int | None = None
    camera: str | None = None
    exposure_s: float | None = None
    f_number: float | None = None
    iso: float | None = None
    focal_mm: float | None = None
    reflection_ev: float | None = None
    gain_ev: float | None = None
    reflection_strength: float | None = None
    reflection_blur_px: float | None = None
    psnr: float | None = None
    ssim: float | None = None

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    @property
    def motion_outlines(self) -> list[Outline]:
        return [outline for finding in self.findings for outline in finding.outlines]

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **msgspec.to_builtins(self)}
