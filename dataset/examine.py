"""The checks, run on a sample from any source."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version

import msgspec
import numpy as np

from ..core.arrays import Array
from ..core.checks import DEFAULT_LIMITS, check
from ..core.errors import UnreadableImageError
from ..core.files import cached, digest
from ..core.header import Settings
from ..core.judge import Limits
from ..core.likeness import fingerprint
from ..core.report import Code, Finding, Report
from ..core.scenes import FEATURE, Signature
from ..core.words import Backing, Role
from .render import Config
from .sample import Sample
from .scenes import signature_of
from .workspace import Workspace

_RELEASE = version("unglass"), DEFAULT_LIMITS  # Another may find other things.
_Packed = tuple[list[Role], Report, bytes]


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
    backing = Backing(kind) if kind in list(Backing) else None
    report = check(photos, backing, limits, made=bool(sample.metadata.synthesis))
    if sample.pose and Role.BLENDED in photos:
        psnr, ssim = Config().scores(sample, {r: p.data for r, p in photos.items()}) or (None, None)
        report = msgspec.structs.replace(report, psnr=psnr, ssim=ssim)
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


def recall(sample: Sample, workspace: Workspace) -> tuple[Sample, Signature]:
    """Return what `examine` finds, from the workspace's cache where nothing has changed."""
    fresh = cache(partial(examine, sample))
    with suppress(UnreadableImageError):
        names = [picture.name for picture in sample.pictures.values()]
        kind = sample.metadata.reflection_kind, bool(sample.metadata.synthesis), sample.pose
        given = _RELEASE, sample.version, names, kind, sample.report
        place = workspace.cache / "checks" / digest(repr(given).encode())
        data = cached(place, lambda: _pack(fresh()))
        roles, report, features = msgspec.msgpack.decode(data, type=_Packed)
        pictures = {role: sample.pictures[role] for role in roles}
        return replace(sample, pictures=pictures, report=report), np.frombuffer(features, FEATURE)
    return fresh().sample, fresh().signature


def _pack(found: Examined) -> bytes:
    roles, report = list(found.sample.pictures), found.sample.report
    return msgspec.msgpack.encode((roles, report, found.signature.tobytes()))
