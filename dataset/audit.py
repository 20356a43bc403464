"""`dataset audit`: every sample checked, and then all of them against each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from ..core.checks import DEFAULT_LIMITS
from ..core.judge import Limits
from ..core.likeness import near_copies
from ..core.parallel import parallel_map
from ..core.report import Code, Finding, Severity
from ..core.scenes import FEATURE
from ..core.spool import Spool
from ..core.words import Role
from .examine import examine
from .resolve import Data, Source, resolve
from .sample import LeftOut, Sample
from .scenes import link_scenes, signature_of
from .workspace import Workspace


@dataclass(frozen=True)
class Audit:
    name: str  # its path, or its Hub id and commit
    samples: list[Sample]  # each with its report
    findings: list[Finding]  # across samples, and about files that belong to none
    others: dict[str, Sample]  # of the datasets compared against, by the names that findings use

    @property
    def ok(self) -> bool:
        clean = all(sample.report.ok for sample in self.samples)
        return clean and all(finding.severity != "error" for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        samples = [
            {
                "id": sample.id,
                **{r: p.origin if (p := sample.pictures.get(r)) else None for r in Role},
                "split": sample.split,
                "scene": sample.scene,
                "subset": sample.metadata.subset,
                **sample.report.to_json(),
            }
            for sample in self.samples
        ]
        findings = msgspec.to_builtins(self.findings)
        return {"ok": self.ok, "count": len(samples), "samples": samples, "findings": findings}


def audit_dataset(
    data: Data,
    *,
    against: Sequence[Data] = (),
    workspace: Workspace | None = None,
    config: str = "default",
    split: str | None = None,
    roles: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    workers: int | None = None,
) -> Audit:
    """Check `data`, and look for its scenes in the datasets of `against`. Nothing is written."""
    open_data = partial(resolve, workspace=workspace, keep_flagged=True, workers=workers)
    source = open_data(data, config=config, split=split, roles=roles)
    rivals = [open_data(other) for other in against]
    others = [sample for rival in rivals for sample in _as_foreign(rival)]
    samples, printed, fingerprints = [], [], bytearray()
    with closing(Spool(FEATURE)) as signatures:
        examined = parallel_map(
            partial(examine, limits=limits), source.samples, workers, "Checking"
        )
        for item, listed in zip(examined, source.samples, strict=True):
            samples.append(replace(listed, report=item.sample.report))
            signatures.add(item.signature)
            if item.fingerprint is not None:
                printed.append(listed.id)
                fingerprints += item.fingerprint.tobytes()
        for signature in parallel_map(signature_of, [s.view for s in others], workers, "Comparing"):
            signatures.add(signature)
        linked = link_scenes([*samples, *others], signatures)
    samples, others = linked[: len(samples)], linked[len(samples) :]
    findings = [*_leaks(samples, others), *_duplicates(printed, fingerprints, limits)]
    findings += [_about(item) for item in source.left_out if item.reason != "discarded"]
    findings.sort(key=lambda finding: finding.severity)
    return Audit(source.name, samples, findings, {other.id: other for other in others})


def _about(item: LeftOut) -> Finding:
    if item.reason == "unreadable":
        return Finding(Code.UNREADABLE, "error", item.detail)
    return Finding(Code.MISSING_FILE, "warning", f"{item.id} is left out: {item.why}.")


def _duplicates(ids: Sequence[str], fingerprints: bytearray, limits: Limits) -> Iterator[Finding]:
    for later, earlier, gap in near_copies(fingerprints, limits.near_copy):
        severity: Severity = "error" if gap < limits.copy else "warning"
        what = "the same" if severity == "error" else "nearly the same"
        message = f"{ids[later]} has {what} blended picture as {ids[earlier]}."
        yield Finding(Code.DUPLICATE, severity, message, samples=(ids[earlier], ids[later]))


def _as_foreign(source: Source) -> Iterator[Sample]:
    """Name another dataset's samples and scenes so that they clash with none, and sort last."""
    for sample in source.samples:
        named = sample.with_metadata(scene=f"\U0010ffff{source.name}:{sample.scene}")
        yield replace(named, id=f"{source.name}:{sample.id}", split=source.name, scene_apart=False)


def _leaks(samples: Sequence[Sample], others: Sequence[Sample]) -> Iterator[Finding]:
    scenes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        scenes[sample.scene][sample.split or "test"].append(sample.id)
    for other in others:
        if other.scene in scenes:
            scenes[other.scene][str(other.split)].append(other.id)
    for places in scenes.values():
        if len(places) > 1:
            where = " and in ".join(f"{place} ({_some(ids)})" for place, ids in places.items())
            members = tuple(id for ids in places.values() for id in ids)
            yield Finding(Code.LEAKAGE, "error", f"One scene is in {where}.", samples=members)


def _some(ids: list[str]) -> str:
    names = [id.rpartition(":")[2] for id in ids]
    return ", ".join(names[:6]) + (f" and {len(ids) - 6} more" if len(ids) > 6 else "")
