"""`dataset info`: what a dataset holds, told without decoding its pictures."""

from collections import Counter
from dataclasses import replace
from statistics import median
from typing import Any

from ..core.words import Role
from .build import prepare
from .resolve import Data, Source, resolve
from .splits import assign_splits
from .summary import tallies
from .workspace import Workspace

MEASURES = ("shift_px", "reflection_strength", "reflection_blur_px", "psnr", "ssim")


def dataset_info(
    data: Data | None = None,
    *,
    workspace: Workspace | None = None,
    config: str = "default",
    split: str | None = None,
    roles: str | None = None,
) -> dict[str, Any]:
    """Summarise `data`: by default the dataset that was built last, or else the captures."""
    workspace = workspace or Workspace()
    data = data or workspace.last_built() or workspace.captures
    source = resolve(data, workspace=workspace, config=config, split=split, roles=roles)
    source = as_built(source, workspace)
    samples = assign_splits(source.samples)
    checked = source.kind in ("built", "captures")
    reports = [sample.report for sample in samples]
    values = {m: [v for r in reports if (v := getattr(r, m)) is not None] for m in MEASURES}
    return {
        "count": len(samples),
        "path": source.path,
        "kind": source.kind,
        "repo": source.repo,
        "revision": source.revision,
        "configs": source.configs,
        "scenes": len({s.scene for s in samples}) if checked else None,
        "roles": dict(Counter(role for s in samples for role in Role if role in s.pictures)),
        **tallies(samples),
        "medians": {name: round(median(found), 4) for name, found in values.items() if found},
        "left_out": source.left_out,
    }


def as_built(source: Source, workspace: Workspace, workers: int | None = None) -> Source:
    """Give captures the scenes and splits that a build would. Other sources have their own."""
    if source.kind != "captures":
        return source
    left_out = list(source.left_out)
    samples = assign_splits(prepare(source.samples, left_out, workspace, workers))
    return replace(source, samples=samples, left_out=left_out)
