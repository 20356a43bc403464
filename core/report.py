"""What the checks say about a sample."""

from enum import StrEnum
from typing import Any, Literal

import msgspec

from .words import Role


class Code(StrEnum):
    MISALIGNED = "misaligned"
    UNMEASURABLE = "unmeasurable"
    EXPOSURE_DRIFT = "exposure_drift"
    DUPLICATE = "duplicate"
    SIZE_MISMATCH = "size_mismatch"
    MISSING_FILE = "missing_file"
    UNREADABLE = "unreadable"


class Finding(msgspec.Struct, frozen=True):
    code: Code
    severity: Literal["error", "warning"]
    message: str
    role: Role  # the shot at fault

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

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **msgspec.to_builtins(self)}
