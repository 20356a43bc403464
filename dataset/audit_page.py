"""An audit as one page that needs nothing but a browser."""

import base64
import io
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from PIL import Image

from ..core.errors import UnreadableImageError
from ..core.page import write_page
from ..core.parallel import parallel_map
from ..core.words import Role
from .audit import Audit
from .info import MEASURES
from .sample import Sample

MAX_PICTURED = 2000
_LARGE_PX, _LARGE_COUNT = 540, 300
_SMALL_PIXELS = 80_000_000  # shared by all the other samples, so that the page stays light


def write_audit_page(audit: Audit, path: str | Path, workers: int | None = None) -> None:
    """Write the page, worst samples first. In a large set, only they get pictures."""
    named = {id for f in audit.findings if f.severity == "error" for id in f.samples}

    def badness(sample: Sample) -> tuple[float, ...]:
        report = sample.report
        return len(report.errors), sample.id in named, len(report.findings), report.shift_px or 0

    samples = sorted(audit.samples, key=badness, reverse=True)
    others = [other for id, other in audit.others.items() if id in named]
    shown = samples[:MAX_PICTURED] + others[:MAX_PICTURED]
    small_px = min(_LARGE_PX, math.isqrt(_SMALL_PIXELS // max(1, len(shown))))
    jobs = [(s, _LARGE_PX if rank < _LARGE_COUNT else small_px) for rank, s in enumerate(shown)]
    write_page(
        Path(path),
        Path(__file__).with_name("templates") / "audit.html.jinja",
        title=f"Audit of {Path(audit.name).resolve().name}",
        samples=map(_describe, samples),
        audit={"pictured": [s.id for s in shown], "findings": msgspec.to_builtins(audit.findings)},
        pictures=parallel_map(lambda job: _pictures(*job), jobs, workers, "Drawing"),
    )


def _describe(sample: Sample) -> dict[str, Any]:
    report, metadata = sample.report, sample.metadata
    labels = [sample.split, metadata.subset, metadata.location, *metadata.tags]
    return {
        "id": sample.id,
        "split": sample.split,
        "labels": " · ".join(filter(None, labels)),
        "size": [report.width_px or 4, report.height_px or 3],
        "findings": msgspec.to_builtins(report.findings),
        **{name: getattr(report, name) for name in MEASURES},
    }


def _pictures(sample: Sample, size_px: int) -> str:
    """Return I, B and T as base64 JPEG, parted by commas. What cannot be read is empty."""
    encoded = dict.fromkeys(Role, "")
    for role, picture in sample.pictures.items():
        with suppress(UnreadableImageError):
            image, buffer = Image.fromarray(picture.open().pixels(size_px)), io.BytesIO()
            image = image.rotate(90 * sample.report.turns.get(role, 0), expand=True)
            image.save(buffer, "JPEG", quality=70, optimize=True)
            encoded[role] = base64.b64encode(buffer.getvalue()).decode()
    return ",".join(encoded.values())
