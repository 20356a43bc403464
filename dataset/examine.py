"""The checks, run on a sample from any source."""

from dataclasses import dataclass, replace

import msgspec

from ..core.arrays import Array
from ..core.checks import DEFAULT_LIMITS, check
from ..core.errors import UnreadableImageError
from ..core.header import Settings
from ..core.judge import Limits
from ..core.likeness import fingerprint
from ..core.report import Code, Finding
from ..core.scenes import Signature
from ..core.words import Backing, Role
from .sample import Sample
from .scenes import signature_of


@dataclass(frozen=True)
class Examined:
    sample: Sample  # with a fresh report, and only the pictures that can be read
    signature: Signature
    fingerprint: Array | None  # of I


def examine(sample: Sample, limits: Limits = DEFAULT_LIMITS) -> Examined:
    photos, findings = {}, [finding for finding in sample.report.findings if finding.is_fatal]
    for role, picture in sample.pictures.items():
        try:
            photo = picture.open()
            photo.verify()
            photos[role] = photo
        except UnreadableImageError as error:
            lost = isinstance(error.__cause__, FileNotFoundError)
            findings.append(
                Finding(Code.MISSING_FILE if lost else Code.UNREADABLE, "error", str(error), role)
            )
    kind = sample.metadata.reflection_kind
    report = check(photos, Backing(kind) if kind in list(Backing) else None, limits)
    if not findings and Role.TRANSMISSION not in photos:
        message = "There is no transmission, so little can be checked."
        findings.append(Finding(Code.UNMEASURABLE, "warning", message, Role.TRANSMISSION))
    # A capture's turns are applied when it is packed. Other pictures stay as they are.
    for role, turns in report.turns.items() if not sample.captured else ():
        message = f"{role.letter} is turned {90 * turns}° from I. `dataset build --align` mends it."
        findings.append(Finding(Code.MISALIGNED, "error", message, role))
    # A built dataset's pictures have no EXIF, but its columns do.
    stated = {
        name: getattr(sample.report, name)
        for name in (*Settings.__struct_fields__, "reflection_ev")
        if getattr(report, name) is None
    }
    report = msgspec.structs.replace(report, findings=(*findings, *report.findings), **stated)
    sample = replace(
        sample, pictures={role: sample.pictures[role] for role in photos}, report=report
    )
    blended = photos.get(Role.BLENDED)
    view = photos.get(Role.TRANSMISSION, blended)
    signature = signature_of(sample.view, photo=view)
    return Examined(sample, signature, fingerprint(blended.gray) if blended else None)
